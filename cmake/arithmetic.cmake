# IEEE arithmetic, whatever CC, CFLAGS and LDFLAGS ask for: these options come after theirs.
# host/backend/cpu/compiler.c has the same for kernels.

add_compile_options(-fno-fast-math)
# The rest only where they may be needed, since clang-tidy refuses gcc's own options.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(given_flags "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}")
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND given_flags MATCHES "fast|math|-fcx|single-precision")
  add_compile_options(-fno-single-precision-constant -fno-cx-limited-range)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_compile_options(-mfpmath=sse)
  endif()
endif()
# A multiply and an add fuse only where a program asks for it, so that results are reproducible.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math)

# Linking with -Ofast, which only a later -O cancels, or with one of these two, adds code that makes
# the whole process flush subnormals.
add_link_options(-O2 -fno-fast-math -fno-unsafe-math-optimizations)
