# Finds the libraries, and lists them in offload_dependencies. offload_link_flags has the same for
# programs that link the installed static library, without this machine's paths.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
set(offload_dependencies Threads::Threads m ${CMAKE_DL_LIBS})
set(offload_link_flags -lm -ldl -pthread)

macro(require_library name header package)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    string(APPEND missing_libraries " lib${name} (${header})")
    string(APPEND missing_packages " ${package}")
  endif()
  add_library(dependency::${name} INTERFACE IMPORTED)
  target_include_directories(dependency::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(dependency::${name} INTERFACE ${${name}_LIBRARY})
  list(APPEND offload_dependencies dependency::${name})
  list(PREPEND offload_link_flags -l${name})
  list(APPEND offload_development_packages ${package})
endmacro()

require_library(config libconfig.h libconfig-dev)
require_library(jansson jansson.h libjansson-dev)
require_library(OpenCL CL/cl.h ocl-icd-opencl-dev)
require_library(xxhash xxhash.h libxxhash-dev)
require_library(z zlib.h zlib1g-dev)
if(missing_packages)
  message(FATAL_ERROR "These libraries, or their headers, are missing:${missing_libraries}. "
                      "On Debian or Ubuntu, run:\n apt-get install${missing_packages}")
endif()
