"""offload.jit: runs a NumPy function once on stand-ins, and compiles what it did.

function   the decorator, and the steps of a trace
outer      stand-ins for all that the function reaches: arguments, globals, closures
objects    those for objects, classes, modules and containers
library    which calls of NumPy, builtins and the standard library are allowed
traced     the array that the function sees; `views` has its memory
number     a single number from outside
calls      a NumPy call becomes nodes, through `ufuncs`, `functions` or `by_name`
trace      the nodes, and errors at the user's line
script     the Python function that checks and repeats a call; `results` writes its end
"""
