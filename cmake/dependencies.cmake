# Finds the libraries, and lists them in offload_dependencies. offload_link_flags has the same for
# programs that link the installed static library, without this machine's paths.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
set(offload_dependencies Threads::Threads m ${CMAKE_DL_LIBS})
set(offload_link_flags -lm -ldl -pthread)

# Sets `usable` if HEADER meets CONDITION and FUNCTION links. Nothing is cached, so that the answer
# follows an upgrade. Further arguments are for try_compile.
function(try_library header condition function)
  set(folder ${PROJECT_BINARY_DIR}/CMakeFiles/library_trial)
  file(WRITE ${folder}.c "#include <${header}>\n#if !(${condition})\n#error too old\n#endif\n"
    "int main(void) { void *volatile address = (void *)${function}; return !address; }\n")
  try_compile(library_builds ${folder} ${folder}.c COMPILE_DEFINITIONS -D_GNU_SOURCE ${ARGN})
  set(usable ${library_builds} PARENT_SCOPE)
  unset(library_builds CACHE)
endfunction()

macro(require_library name header package version condition function)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${name})
  set(fault "is missing, or its header ${header} is")
  set(usable FALSE)
  if(EXISTS "${${name}_INCLUDE_DIR}/${header}" AND EXISTS "${${name}_LIBRARY}")
    set(fault "at ${${name}_LIBRARY} is too old, or does not build with ${${name}_INCLUDE_DIR}/${header}")
    try_library(${header} "${condition}" ${function} LINK_LIBRARIES ${${name}_LIBRARY}
      CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${${name}_INCLUDE_DIR})
  endif()
  add_library(dependency::${name} INTERFACE IMPORTED)
  target_include_directories(dependency::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(dependency::${name} INTERFACE ${${name}_LIBRARY})
  list(APPEND offload_dependencies dependency::${name})
  list(PREPEND offload_link_flags -l${name})
  list(APPEND offload_development_packages ${package})
  if(NOT usable)
    string(APPEND faults " lib${name} ${fault}; version ${version} or newer is needed.\n")
    string(APPEND wanted_packages " ${package}")
    unset(${name}_INCLUDE_DIR CACHE) # so that the next search can find another copy
    unset(${name}_LIBRARY CACHE)
  endif()
endmacro()

require_library(jansson jansson.h libjansson-dev 2.8 "JANSSON_VERSION_HEX >= 0x020800" json_loadb)
require_library(OpenCL CL/cl.h ocl-icd-opencl-dev
  1.2 "defined CL_VERSION_1_2" clEnqueueMigrateMemObjects)
require_library(xxhash xxhash.h libxxhash-dev 0.8 "XXH_VERSION_NUMBER >= 800" XXH3_128bits)
require_library(z zlib.h zlib1g-dev 1.2.11 "ZLIB_VERNUM >= 0x12b0" crc32_z)
require_library(deflate libdeflate.h libdeflate-dev 1.0 "LIBDEFLATE_VERSION_MAJOR >= 1" libdeflate_crc32)
require_library(utf8proc utf8proc.h libutf8proc-dev 2.0 "UTF8PROC_VERSION_MAJOR >= 2" utf8proc_NFC)
if(faults)
  message(FATAL_ERROR "Some libraries cannot be used.\n${faults}"
                      "On Debian 11, Ubuntu 22.04 or newer, run:\n apt-get install${wanted_packages}\n"
                      "For a copy of your own, set CMAKE_PREFIX_PATH to its prefix.")
endif()
try_library(stdlib.h 1 reallocarray)
if(NOT usable)
  message(FATAL_ERROR "The C library is too old; glibc 2.26 or newer is needed.")
endif()

# Optional: for the simulator, and for the tests of the Verilog.
find_program(VERILATOR_EXECUTABLE verilator)
find_program(VERILATOR_MAKE NAMES gmake make)
find_program(VERILATOR_CXX NAMES g++ clang++)
