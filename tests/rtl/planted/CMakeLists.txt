# test_programs again, on a unit that holds the bugs of bugs.ini, for test_planted.py. Its array
# is as short as most boards', so that the one build tests that too.
set(array_rows 13)
set(rtl ${CMAKE_CURRENT_BINARY_DIR}/rtl)
file(GLOB_RECURSE stock CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/device/rtl/*.sv*)
add_custom_command(OUTPUT ${rtl}.stamp
  COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/plant.py ${rtl}
  COMMAND ${CMAKE_COMMAND} -E touch ${rtl}.stamp
  DEPENDS plant.py bugs.ini ${stock}
  COMMENT "Planting bugs in a copy of the engine" VERBATIM)
add_rtl_library(planted_unit ${rtl} ARRAY_ROWS ${array_rows} DEPENDS ${rtl}.stamp)

add_executable(planted_programs ${sources} switches.c)
target_compile_definitions(planted_programs PRIVATE RTL_ARRAY_ROWS=${array_rows})
target_link_libraries(planted_programs PRIVATE rtl_cases planted_unit)
