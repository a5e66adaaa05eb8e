# A script that writes the man page OUTPUT from TEMPLATE and the --help of PROGRAM, so that the two
# cannot differ. VERSION is the project's.

set(ENV{OFFLOAD_MPI} 0) # the build may be a step of srun
execute_process(COMMAND ${PROGRAM} --help OUTPUT_VARIABLE HELP RESULT_VARIABLE status
  OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${PROGRAM} --help failed: ${status}")
endif()

function(rewrite pattern replacement)
  string(REGEX REPLACE "${pattern}" "${replacement}" HELP "${HELP}")
  set(HELP "${HELP}" PARENT_SCOPE)
endfunction()

rewrite("\\\\" "\\\\e")
rewrite("-" "\\\\-")
rewrite("'" "\\\\(aq")
# An entry is an indented term, two spaces, and a meaning that may go on, indented further.
rewrite("\n    +" " ")
rewrite("\n  ([^ \n]+( [^ \n]+)*)  +" "\n.TP\n\\\\fB\\1\\\\fR\n\\\\&")
rewrite("\n\nUsage:" "\n.SH COMMANDS")
rewrite("\n\nOptions:" "\n.SH OPTIONS")
rewrite("\n\nExamples:" "\n.SH EXAMPLES\n.nf")
rewrite("\n\nExit status: " "\n.fi\n.SH EXIT STATUS\n")
rewrite("\n  " "\n")
configure_file(${TEMPLATE} ${OUTPUT} @ONLY)
