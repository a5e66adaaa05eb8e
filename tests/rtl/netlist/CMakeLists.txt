# test_programs again, on the unit as Yosys reads it. What Yosys misreads, it also miscounts.
# Its array is the U280's, so that the one build tests that too.
set(array_rows 14)
set(rtl ${CMAKE_CURRENT_BINARY_DIR}/rtl)
file(GLOB_RECURSE stock CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/device/rtl/*.sv*)
add_custom_command(OUTPUT ${rtl}.stamp
  COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/translate.py ${rtl} ${array_rows}
  COMMAND ${CMAKE_COMMAND} -E touch ${rtl}.stamp
  DEPENDS translate.py ${stock}
  COMMENT "Passing the engine through Yosys" VERBATIM)
add_rtl_library(netlist_unit ${rtl} DEPENDS ${rtl}.stamp)

add_executable(netlist_programs ${sources})
target_compile_definitions(netlist_programs PRIVATE RTL_ARRAY_ROWS=${array_rows})
target_link_libraries(netlist_programs PRIVATE rtl_cases netlist_unit)
