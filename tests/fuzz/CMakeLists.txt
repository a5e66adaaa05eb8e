# fuzz_replay runs the targets on given files, with any compiler. OFFLOAD_FUZZ adds a libFuzzer
# program for each.
file(GLOB targets CONFIGURE_DEPENDS target_*.c)
add_library(fuzz_targets STATIC fuzz.c arrays.c confine.c ${targets})
target_link_libraries(fuzz_targets PUBLIC offload_objects)
target_link_options(fuzz_targets INTERFACE LINKER:--wrap=source_read)

add_executable(fuzz_replay replay.c)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)

if(OFFLOAD_FUZZ)
  foreach(source IN LISTS targets)
    string(REGEX REPLACE ".*/target_(.*)\\.c" "fuzz_\\1" name ${source})
    add_executable(${name} libfuzzer.c)
    target_compile_definitions(${name} PRIVATE FUZZ_TARGET=${name})
    target_link_libraries(${name} PRIVATE fuzz_targets -fsanitize=fuzzer)
  endforeach()
else()
  # So that it is compiled and linted in the ordinary builds too.
  add_library(fuzz_entry OBJECT libfuzzer.c)
  target_compile_definitions(fuzz_entry PRIVATE FUZZ_TARGET=fuzz_formula)
  target_link_libraries(fuzz_entry PRIVATE offload_objects)
endif()
