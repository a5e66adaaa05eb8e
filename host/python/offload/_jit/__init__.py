"""offload.jit: runs a NumPy function once on stand-ins, and compiles what it did.

function  the decorator, and the steps of a trace
outer     stand-ins for all that the function reaches: arguments, globals, closures
objects   those for objects, classes and modules
library   what a call of NumPy, a builtin or the standard library does
traced    the array that the function sees; views has its memory, and number the single numbers
calls     a NumPy call becomes nodes; ufuncs and spelling hold the cases
trace     the nodes, and errors at the user's line
script    the Python function that checks and repeats a call; results writes its end
"""
