# Read by cpack when it starts.
set(SHLIBDEPS_EXECUTABLE ${CMAKE_CURRENT_LIST_DIR}/shlibdeps)

# dpkg-shlibdeps does not see the libraries that are loaded on first use.
foreach(library IN LISTS CPACK_OFFLOAD_OPTIONAL_LIBRARIES)
  get_filename_component(library ${library} REALPATH)
  get_filename_component(name ${library} NAME)
  execute_process(COMMAND dpkg-query --search */${name} OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "^([a-z0-9.+-]+):")
    string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ${CMAKE_MATCH_1}")
  endif()
endforeach()
