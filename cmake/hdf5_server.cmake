# The program in which libhdf5 reads files (host/io/hdf5/protocol.h). The library carries it.

file(GLOB server_sources CONFIGURE_DEPENDS host/io/hdf5/server/*.c)
list(REMOVE_ITEM library_sources ${server_sources})
if(NOT libhdf5-dev IN_LIST offload_optional_packages)
  return()
endif()

set(common_sources ${library_sources})
list(FILTER common_sources INCLUDE REGEX "/host/(io/absent|io/codecs/[^/]*|io/hdf5/filters|\
core/(base|dtype|float_mode|optional_library|process|shape|status|text))\\.c$")
add_executable(offload_hdf5_server ${server_sources} ${common_sources})
target_include_directories(offload_hdf5_server PRIVATE host)
target_compile_definitions(offload_hdf5_server PRIVATE OFFLOAD_SANITIZED=$<BOOL:${OFFLOAD_SANITIZE}>)
target_compile_options(offload_hdf5_server PRIVATE ${offload_warnings} -ffunction-sections -fdata-sections)
target_link_libraries(offload_hdf5_server PRIVATE -s -Wl,--gc-sections,--as-needed ${offload_dependencies})
embed_program(server_bytes offload_hdf5_server hdf5_server_program)
