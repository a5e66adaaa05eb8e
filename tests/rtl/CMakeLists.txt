# The RTL against the C engine. `test_programs --help` says how to run one case, or more seeds.
find_program(yosys_PROGRAM yosys)
if(TARGET rtl_unit)
  set(rtl_unit_FOUND TRUE)
  # Only `sources` are compiled for each unit, with the RTL_ARRAY_ROWS of that one.
  file(GLOB cases CONFIGURE_DEPENDS *.c)
  set(sources test_programs.c product_failure_cases.c)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  list(REMOVE_ITEM cases ${sources})
  add_library(rtl_cases OBJECT ${cases})
  target_include_directories(rtl_cases PUBLIC ${PROJECT_SOURCE_DIR}/sim)
  target_link_libraries(rtl_cases PUBLIC conformance_support)
  add_executable(test_programs ${sources})
  target_compile_definitions(test_programs PRIVATE RTL_ARRAY_ROWS=GEMM_MAX_ARRAY_ROWS)
  target_link_libraries(test_programs PRIVATE rtl_cases rtl_unit)
  add_subdirectory(planted)
  if(yosys_PROGRAM)
    add_subdirectory(netlist)
  endif()
endif()

add_offload_test(rtl_directed NEEDS rtl_unit_FOUND
  COMMAND test_programs --stop --registers 1 movement arithmetic sequences)
add_offload_test(rtl_reductions_and_failures NEEDS rtl_unit_FOUND
  COMMAND test_programs --stop --registers 2 reductions refusals bus_errors)
add_offload_test(rtl_random NEEDS rtl_unit_FOUND
  COMMAND test_programs --stop --registers 3 capacity random)
add_offload_test(rtl_products NEEDS rtl_unit_FOUND
  COMMAND test_programs --stop --registers 4 copies products random_products product_failures)
add_offload_test(rtl_netlist NEEDS rtl_unit_FOUND yosys_PROGRAM
  COMMAND netlist_programs --stop --registers 5 movement arithmetic reductions sequences random
    copies products refusals)
add_offload_test(rtl_cycle_model NEEDS rtl_unit_FOUND
  COMMAND test_programs --stop --model movement bins all_scopes sequences long_program/0 random
    copies random_products many_small_tiles many_large_tiles/0-1 long_products)
