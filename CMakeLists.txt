cmake_minimum_required(VERSION 3.16)
project(offload VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "NumPy formulas, matrix products and MLPs on a CPU, GPU or FPGA")

option(OFFLOAD_WERROR "Treat compiler warnings as errors in the library and the command" OFF)
option(OFFLOAD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OFFLOAD_FUZZ "Build the libFuzzer programs, as scripts/fuzz does (needs Clang)" OFF)
option(OFFLOAD_MPI "Build the plugin for runs under mpirun or srun, if MPI is found" ON)
option(OFFLOAD_PYTHON "Build the Python module (needs NumPy 2)" OFF)
option(OFFLOAD_SIMULATOR "Build the plugin of fpga:sim with the rest (needs Verilator)" OFF)
option(OFFLOAD_TESTS "Build the tests (needs CUnit)" OFF)
set(OFFLOAD_WITHOUT "" CACHE STRING
  "Optional libraries to leave out: hdf5, tiff, zstd, blosc, lz4, protobuf")
set(OFFLOAD_BITSTREAM_FOLDER ${PROJECT_SOURCE_DIR}/bitstreams CACHE PATH
  "Where bitstreams are written, looked for, and installed from")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Dependencies outside the system's folders, such as a cluster's modules, are found once installed.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

include(GNUInstallDirs)
include(cmake/arithmetic.cmake)
include(cmake/dependencies.cmake)
include(cmake/optional_libraries.cmake)
include(cmake/embed.cmake)
include(cmake/hide_symbols.cmake)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
if(OFFLOAD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
set(offload_warnings -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(OFFLOAD_WERROR)
  list(APPEND offload_warnings -Werror)
endif()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS host/*.c)
file(GLOB command_sources CONFIGURE_DEPENDS host/cli/*.c)
file(GLOB module_sources CONFIGURE_DEPENDS host/python/*.c)
list(REMOVE_ITEM library_sources ${command_sources} ${module_sources} ${sources_left_out}
  ${PROJECT_SOURCE_DIR}/host/cluster/mpi/plugin.c ${PROJECT_SOURCE_DIR}/host/backend/opencl/probe.c)
embed_folder(kernel_table device device_files *.c *.h *.cl)
embed_folder(platform_table platforms platform_files *.cfg)
embed_folder(tuning_table tunings tuning_files *.cfg)

# The library carries this program, and runs it to try a driver.
add_executable(offload_probe host/backend/opencl/probe.c)
target_include_directories(offload_probe PRIVATE host ${OpenCL_INCLUDE_DIR})
target_compile_definitions(offload_probe PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_compile_options(offload_probe PRIVATE ${offload_warnings})
target_link_libraries(offload_probe PRIVATE ${CMAKE_DL_LIBS} -s)
embed_program(probe_bytes offload_probe probe_program)
include(cmake/hdf5_server.cmake)

add_library(offload_objects OBJECT ${library_sources} ${kernel_table} ${platform_table}
  ${tuning_table} ${probe_bytes} ${server_bytes})
target_include_directories(offload_objects PUBLIC host/include host device)
target_compile_definitions(offload_objects
  PUBLIC CL_TARGET_OPENCL_VERSION=120 PRIVATE OFFLOAD_VERSION="${PROJECT_VERSION}")
target_compile_options(offload_objects PRIVATE ${offload_warnings})
target_link_libraries(offload_objects PUBLIC ${offload_dependencies})

add_library(offload_static STATIC)
add_library(offload_shared SHARED)
foreach(library offload_static offload_shared)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:offload_objects>)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/host/include>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME offload)
endforeach()
set_target_properties(offload_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
hide_internal_symbols(offload_static offload_shared)

# The command sees the public header and nothing else of the library.
add_library(command_objects OBJECT ${command_sources})
target_include_directories(command_objects PRIVATE host/include)
target_compile_options(command_objects PRIVATE ${offload_warnings})
add_executable(offload $<TARGET_OBJECTS:command_objects>)
target_link_libraries(offload PRIVATE offload_static m)

include(cmake/mpi.cmake)
include(cmake/python.cmake)

if(OFFLOAD_TESTS)
  include(cmake/testing.cmake)
  add_subdirectory(tests)
endif()
if(OFFLOAD_TESTS OR OFFLOAD_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
add_subdirectory(bitstreams)
add_subdirectory(sim)
add_subdirectory(synth)
if(OFFLOAD_TESTS AND NOT OFFLOAD_SANITIZE)
  add_subdirectory(tests/rtl) # after sim, which has the unit if Verilator is found
endif()

include(cmake/install.cmake)
include(cmake/package.cmake)
