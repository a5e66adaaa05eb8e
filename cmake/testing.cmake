# How a test is given to CTest.

enable_testing()
set(OFFLOAD_TEST_CACHE ${PROJECT_BINARY_DIR}/test-cache CACHE PATH "For the tests' kernels")
set(offload_skip_script ${CMAKE_CURRENT_LIST_DIR}/../tests/skips.py)

# add_offload_test(NAME COMMAND ... [NEEDS VARIABLE...] [ENVIRONMENT NAME=VALUE...] [LABELS ...])
# A test is added whatever this machine lacks. If a variable in NEEDS is false, it counts as skipped,
# which tests/skips.py turns into a failure under CI.
function(add_offload_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;NEEDS;ENVIRONMENT;LABELS")
  set(properties TIMEOUT 900)
  foreach(need IN LISTS test_NEEDS)
    if(NOT ${need})
      set(test_COMMAND python3 ${offload_skip_script} "the build did not find ${need}")
      list(APPEND properties SKIP_RETURN_CODE 77)
    endif()
  endforeach()
  list(APPEND test_ENVIRONMENT OFFLOAD_CACHE_DIR=${OFFLOAD_TEST_CACHE})
  add_test(NAME ${name} COMMAND ${test_COMMAND})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${test_ENVIRONMENT}" LABELS "${test_LABELS}" ${properties})
endfunction()
