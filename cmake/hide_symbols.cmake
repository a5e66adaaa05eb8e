# Leaves only offload_* visible in both libraries.
function(hide_internal_symbols archive shared)
  # Some linkers export symbols of their own, such as _end.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  file(GENERATE OUTPUT ${script} CONTENT "{ global: offload_*; local: *; };\n")
  target_link_options(${shared} PRIVATE "LINKER:--version-script=${script}")

  # An archive's objects must see one another, so they are joined into one first.
  set(file $<TARGET_FILE:${archive}>)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${archive}.o)
  add_custom_command(TARGET ${archive} POST_BUILD
    COMMAND ${CMAKE_LINKER} -r --whole-archive ${file} -o ${object}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${object}
    COMMAND ${CMAKE_COMMAND} -E remove ${file}
    COMMAND ${CMAKE_AR} rcs ${file} ${object}
    COMMAND ${CMAKE_COMMAND} -E remove ${object}
    VERBATIM)
endfunction()
