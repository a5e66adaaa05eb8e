# Run by cpack on the staged files, to give the documents the form that Debian's policy asks for.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
configure_file(${prefix}/${CPACK_OFFLOAD_DOCDIR}/LICENSE ${prefix}/${CPACK_OFFLOAD_DOCDIR}/copyright
  COPYONLY)
set(page ${prefix}/${CPACK_OFFLOAD_MANDIR}/man1/offload.1)
if(EXISTS ${page})
  execute_process(COMMAND gzip -9n ${page} COMMAND_ERROR_IS_FATAL ANY)
endif()
