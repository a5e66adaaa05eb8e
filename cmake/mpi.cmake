# The plugin that holds every use of MPI. The library loads it only under a launcher, from beside
# itself or the command, or from lib/offload/ in their prefix.
if(NOT OFFLOAD_MPI)
  file(REMOVE ${PROJECT_BINARY_DIR}/offload-mpi.so)
  return()
endif()

find_package(MPI 3.0 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "MPI was not found, so offload will not run under mpirun or srun. "
                 "For that, install libopenmpi-dev (Debian, Ubuntu), or load an MPI module.")
  return()
endif()

add_library(offload_mpi MODULE host/cluster/mpi/plugin.c)
set_target_properties(offload_mpi PROPERTIES PREFIX "" OUTPUT_NAME offload-mpi)
target_include_directories(offload_mpi PRIVATE host)
target_compile_options(offload_mpi PRIVATE ${offload_warnings})
target_link_libraries(offload_mpi PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
add_dependencies(offload_static offload_mpi)
add_dependencies(offload_shared offload_mpi)
