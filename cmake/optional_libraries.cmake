# The libraries that only some files need. They are compiled against but not linked: the library
# loads each on first use (host/core/optional_library.h).
#
# For each one that is found, OFFLOAD_<NAME>_LIBRARY is defined as the name to load. For the others,
# the SOURCES are left out, and host/io/absent.c stands in for them.

function(optional_library name package)
  cmake_parse_arguments(PARSE_ARGV 2 the "" HEADER "NAMES;FOLDERS;SOURCES")
  find_path(${name}_INCLUDE_DIR ${the_HEADER} PATH_SUFFIXES ${the_FOLDERS})
  find_library(${name}_LIBRARY NAMES ${the_NAMES} NAMES_PER_DIR)
  set(soname "")
  if(EXISTS "${${name}_INCLUDE_DIR}/${the_HEADER}" AND EXISTS "${${name}_LIBRARY}"
      AND NOT name IN_LIST OFFLOAD_WITHOUT)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${${name}_LIBRARY} OUTPUT_VARIABLE facts ERROR_QUIET)
    if(facts MATCHES "SONAME +([^\n]+)")
      set(soname ${CMAKE_MATCH_1})
    endif()
  endif()
  if(NOT soname)
    message(STATUS "Building without ${name}, which is in the package ${package}")
    unset(${name}_INCLUDE_DIR CACHE) # so that the next search finds it once it is installed
    unset(${name}_LIBRARY CACHE)
    list(TRANSFORM the_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
    file(GLOB left_out ${the_SOURCES})
    set(sources_left_out ${sources_left_out} ${left_out} PARENT_SCOPE)
    return()
  endif()
  # A copy outside the system's folders, such as a cluster's module, is loaded from where it is.
  get_filename_component(folder ${${name}_LIBRARY} DIRECTORY)
  if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    set(soname ${folder}/${soname})
  endif()
  string(TOUPPER ${name} capitals)
  set_property(TARGET dependency::optional APPEND PROPERTY
    INTERFACE_COMPILE_DEFINITIONS OFFLOAD_${capitals}_LIBRARY="${soname}")
  set_property(TARGET dependency::optional APPEND PROPERTY
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
  set(offload_optional_packages ${offload_optional_packages} ${package} PARENT_SCOPE)
  set(offload_optional_libraries ${offload_optional_libraries} ${${name}_LIBRARY} PARENT_SCOPE)
endfunction()

add_library(dependency::optional INTERFACE IMPORTED)
list(APPEND offload_dependencies dependency::optional)

optional_library(hdf5 libhdf5-dev HEADER hdf5.h FOLDERS hdf5/serial NAMES hdf5_serial hdf5
  SOURCES host/io/hdf5/*.c)

optional_library(tiff libtiff-dev HEADER tiffio.h NAMES tiff SOURCES host/io/tiff/*.c)

optional_library(zstd libzstd-dev HEADER zstd.h NAMES zstd SOURCES host/io/codecs/zstd.c)
optional_library(blosc libblosc-dev HEADER blosc.h NAMES blosc SOURCES host/io/codecs/blosc.c)
optional_library(lz4 liblz4-dev HEADER lz4.h NAMES lz4 SOURCES host/io/codecs/lz4.c)

optional_library(protobuf libprotobuf-c-dev HEADER protobuf-c/protobuf-c.h NAMES protobuf-c
  SOURCES host/mlp/onnx/*.c)
