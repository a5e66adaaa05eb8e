# The simulated board is for tests, and needs newer OpenCL headers than the product does.
if(NOT OFFLOAD_TESTS)
  return()
endif()

add_library(simulated_board MODULE platform.c program.c memory.c queue.c)
target_include_directories(simulated_board PRIVATE
  $<TARGET_PROPERTY:offload_objects,INCLUDE_DIRECTORIES>)
target_compile_definitions(simulated_board PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_compile_options(simulated_board PRIVATE ${offload_warnings})
# An archive, so that the board takes only the insides that it uses.
add_library(offload_insides STATIC)
target_link_libraries(offload_insides PRIVATE offload_objects)
target_link_libraries(simulated_board PRIVATE offload_insides)

# A folder for OCL_ICD_VENDORS, with the board in the place of XRT.
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/vendors/xilinx.icd
  CONTENT "$<TARGET_FILE:simulated_board>\n")
