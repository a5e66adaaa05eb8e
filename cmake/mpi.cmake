# The plugin that holds every use of MPI. The library loads it only under a launcher, from beside
# itself or the command, or from lib/offload/ in their prefix.

# FindMPI keeps its first answers, even those that an incomplete installation gave.
function(forget_mpi)
  get_directory_property(names CACHE_VARIABLES)
  list(FILTER names INCLUDE REGEX
    "^MPI_(RESULT_.*|.*_LIBRARY|C_(HEADER_DIR|COMPILER_INCLUDE_DIRS|LIB_NAMES|LINK_FLAGS))$")
  foreach(name IN LISTS names)
    unset(${name} CACHE)
  endforeach()
endfunction()

# FindMPI ends the configuration if mpicc names headers that are missing, as Debian's openmpi-bin
# does without libopenmpi-dev.
function(find_broken_mpicc result)
  find_program(offload_mpicc NAMES ${MPI_C_COMPILER} mpicc${MPI_EXECUTABLE_SUFFIX}
    HINTS ${MPI_HOME} $ENV{MPI_HOME} PATH_SUFFIXES bin)
  if(offload_mpicc)
    set(trial ${PROJECT_BINARY_DIR}/CMakeFiles/mpi_trial)
    file(WRITE ${trial}.c "#include <mpi.h>\nint main(void) { return MPI_Finalize(); }\n")
    execute_process(COMMAND ${offload_mpicc} ${trial}.c -o ${trial}
      RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(NOT status EQUAL 0)
      set(${result} ${offload_mpicc} PARENT_SCOPE)
    endif()
  endif()
  unset(offload_mpicc CACHE)
endfunction()

if(OFFLOAD_MPI)
  if(DEFINED MPI_C_HEADER_DIR AND NOT EXISTS "${MPI_C_HEADER_DIR}/mpi.h")
    forget_mpi()
  endif()
  find_broken_mpicc(broken_mpicc)
  if(broken_mpicc)
    set(lack "${broken_mpicc} cannot build a program")
  else()
    set(lack "MPI 3.0 was not found")
    find_package(MPI 3.0 QUIET COMPONENTS C)
  endif()
  if(NOT MPI_C_FOUND)
    forget_mpi()
    message(STATUS "${lack}, so offload will not run under mpirun or srun. "
                   "For that, install libopenmpi-dev (Debian, Ubuntu), or load an MPI module.")
  endif()
endif()
if(NOT MPI_C_FOUND)
  file(REMOVE ${PROJECT_BINARY_DIR}/offload-mpi.so)
  return()
endif()

add_library(offload_mpi MODULE host/cluster/mpi/plugin.c)
set_target_properties(offload_mpi PROPERTIES PREFIX "" OUTPUT_NAME offload-mpi)
target_include_directories(offload_mpi PRIVATE host)
target_compile_options(offload_mpi PRIVATE ${offload_warnings})
target_link_libraries(offload_mpi PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
add_dependencies(offload_static offload_mpi)
add_dependencies(offload_shared offload_mpi)
