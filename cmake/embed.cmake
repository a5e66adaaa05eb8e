# Turns the text files of a folder, or a program, into one C file, so that the binary needs no other files.
# Included, it defines the functions; run as a script, it writes OUTPUT from PROGRAM or ROOT.

# embed_folder(RESULT FOLDER TABLE PATTERN...): the C file defines `const DeviceFile TABLE[]`.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(embed_script ${CMAKE_CURRENT_LIST_FILE})
  function(embed_folder result folder table)
    set(root ${PROJECT_SOURCE_DIR}/${folder})
    set(output ${PROJECT_BINARY_DIR}/${table}.c)
    list(TRANSFORM ARGN PREPEND ${root}/ OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${root} ${patterns})
    list(TRANSFORM names PREPEND ${root}/ OUTPUT_VARIABLE files)
    # Rewritten only when the names change, so that removing a file embeds the rest again.
    set(listing ${PROJECT_BINARY_DIR}/${table}.txt)
    file(GENERATE OUTPUT ${listing} CONTENT "${names}")
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DLISTING=${listing} -DTABLE=${table}
              -DOUTPUT=${output} -P ${embed_script}
      DEPENDS ${files} ${listing} ${embed_script}
      COMMENT "Embedding ${folder}/"
      VERBATIM)
    set(${result} ${output} PARENT_SCOPE)
  endfunction()

  # The C file defines the target's bytes as `const char NAME[]`, and `NAME_size`.
  function(embed_program result target name)
    set(output ${PROJECT_BINARY_DIR}/${name}.c)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${target}> -DNAME=${name}
              -DOUTPUT=${output} -P ${embed_script}
      DEPENDS ${target} ${embed_script}
      VERBATIM)
    set(${result} ${output} PARENT_SCOPE)
  endfunction()
  return()
endif()

function(read_escaped path result)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  set(${result} "${bytes}" PARENT_SCOPE)
endfunction()

if(PROGRAM)
  read_escaped(${PROGRAM} bytes)
  file(WRITE ${OUTPUT} "#include <stddef.h>\n\nconst char ${NAME}[] = \"${bytes}\";\n"
                       "const size_t ${NAME}_size = sizeof ${NAME} - 1;\n")
  return()
endif()

file(READ ${LISTING} names)
set(text "#include \"core/device_source.h\"\n\nconst DeviceFile ${TABLE}[] = {\n")
foreach(name IN LISTS names)
  read_escaped(${ROOT}/${name} bytes)
  string(APPEND text "    {\"${name}\", \"${bytes}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}    {0, 0},\n};\n")
