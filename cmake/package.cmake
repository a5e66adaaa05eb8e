# `cpack` makes one .deb of everything that is installed.

set(CPACK_PACKAGE_CONTACT "The offload contributors" CACHE STRING
  "The package's maintainer, as NAME <ADDRESS>")
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_DESCRIPTION
"offload fuses a formula into as few passes as it can, streams data of any
size through them in fixed memory, and resumes after a crash with the same
bits. It also multiplies matrices, and trains and runs neural networks.

This package has the command, and the C library with its header.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/debian/documents.cmake)
set(CPACK_OFFLOAD_DOCDIR ${CMAKE_INSTALL_DOCDIR})
set(CPACK_OFFLOAD_MANDIR ${CMAKE_INSTALL_MANDIR})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack can write this too, but warns that the plugin has no soname.
set(shlibs ${PROJECT_BINARY_DIR}/packaging/shlibs)
get_target_property(soversion offload_shared SOVERSION)
file(GENERATE OUTPUT ${shlibs} CONTENT "liboffload ${soversion} offload (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${shlibs} ${PROJECT_SOURCE_DIR}/packaging/debian/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/packaging/debian/cpack.cmake)

# Kernels are compiled and linked at run time: the cpu's by cc, and PoCL's by ld.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | clang, binutils")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
set(CPACK_OFFLOAD_OPTIONAL_LIBRARIES ${offload_optional_libraries}) # cpack.cmake adds their packages
# What the static library links.
set(suggested ${offload_development_packages})
if(TARGET offload_mpi AND MPI_C_LIBRARIES MATCHES mpich)
  list(PREPEND suggested mpich)
elseif(TARGET offload_mpi)
  list(PREPEND suggested openmpi-bin)
endif()
list(JOIN suggested ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git" "^${PROJECT_SOURCE_DIR}/build" "/__pycache__/")
include(CPack)
