# The Python module. pip builds it through pyproject.toml. With -DOFFLOAD_PYTHON=ON it is built in
# python/ of the build folder, for the interpreter Python_EXECUTABLE, which must have NumPy 2.
if(NOT OFFLOAD_PYTHON)
  return()
endif()

find_package(Python 3.10 COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND OR Python_NumPy_VERSION VERSION_LESS 2)
  message(FATAL_ERROR "The Python module needs Python 3.10 or newer, its headers and NumPy 2. "
                      "Install python3-dev (Debian, Ubuntu), and NumPy with pip.")
endif()

Python_add_library(offload_python MODULE WITH_SOABI ${module_sources})
set(module_folder ${PROJECT_BINARY_DIR}/python/offload)
set_target_properties(offload_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${module_folder})
target_compile_options(offload_python PRIVATE ${offload_warnings} -fno-plt)
# The library's symbols stay inside, so that another liboffload in the process does no harm.
target_link_options(offload_python PRIVATE LINKER:--exclude-libs,ALL)
target_link_libraries(offload_python PRIVATE offload_static Python::NumPy)
# Debian's python3-numpy links its own headers, which may be NumPy 1's, in among Python's.
target_include_directories(offload_python SYSTEM BEFORE PRIVATE ${Python_NumPy_INCLUDE_DIRS})

if(SKBUILD)
  # The command finds its plugin from the environment's bin/.
  install(TARGETS offload_python LIBRARY DESTINATION offload COMPONENT wheel)
  install(TARGETS offload RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  if(TARGET offload_mpi)
    install(TARGETS offload_mpi LIBRARY DESTINATION ${SKBUILD_DATA_DIR}/lib/offload COMPONENT wheel)
  endif()
else()
  file(MAKE_DIRECTORY ${module_folder})
  file(GLOB package_files CONFIGURE_DEPENDS host/python/offload/*.py* host/python/offload/py.typed
       host/python/offload/_jit)
  foreach(file IN LISTS package_files)
    get_filename_component(name ${file} NAME)
    file(CREATE_LINK ${file} ${module_folder}/${name} SYMBOLIC)
  endforeach()
endif()
