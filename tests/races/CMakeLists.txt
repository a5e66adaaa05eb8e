# The command and some tests of the library, under ThreadSanitizer. To keep the build short, code that
# never synchronises and is slow to compile or runs on one thread comes from the ordinary build.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_c_source_compiles("int main(void) { return 0; }" has_thread_sanitizer)
if(NOT has_thread_sanitizer)
  return()
endif()

set(unwatched_folders "language|reducers|schedule|graph|maths|job|measure|selftest|backend/cpu/gemm")
set(watched_sources ${library_sources})
list(FILTER watched_sources EXCLUDE REGEX
  "/host/(${unwatched_folders})/|/engine/native\\.c$")
add_library(unwatched STATIC $<TARGET_OBJECTS:offload_objects>)
set_target_properties(unwatched PROPERTIES LINKER_LANGUAGE C)

add_library(watched OBJECT ${watched_sources})
target_include_directories(watched PUBLIC .. $<TARGET_PROPERTY:offload_objects,INCLUDE_DIRECTORIES>)
target_compile_definitions(watched PUBLIC $<TARGET_PROPERTY:offload_objects,COMPILE_DEFINITIONS>)
target_compile_options(watched PUBLIC -fsanitize=thread -O0 -g1)
target_link_libraries(watched PUBLIC unwatched ${offload_dependencies} -fsanitize=thread)

add_library(watched_support STATIC ../suite.c ../unit/chunked_copy.c ../unit/public.c ../unit/teams.c)
target_link_libraries(watched_support PUBLIC watched ${cunit_LIBRARY})
set(targets watched watched_support watched_offload)
add_executable(watched_offload ${command_sources})
target_link_libraries(watched_offload PRIVATE watched)
foreach(name chunked hosting read_ahead stream team trace)
  add_executable(watched_${name} ../unit/test_${name}.c)
  target_link_libraries(watched_${name} PRIVATE watched watched_support)
  list(APPEND targets watched_${name})
endforeach()
# clang-tidy has these files already.
set_target_properties(${targets} PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
