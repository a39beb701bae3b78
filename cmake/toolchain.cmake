find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With paths relative to the checkout, clones share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

find_program(MOLD mold)
if(MOLD)
  add_link_options("$<$<LINK_LANGUAGE:C,CXX>:-fuse-ld=mold>")
endif()

if(FACTORD_SANITIZERS)
  add_compile_options("-fsanitize=${FACTORD_SANITIZERS}" -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options("-fsanitize=${FACTORD_SANITIZERS}")
endif()

# Protocol Buffers' headers would give maps another layout than the system's library has.
if(FACTORD_SANITIZERS STREQUAL thread)
  add_compile_options(-U__SANITIZE_THREAD__)
endif()

# What all of our own code is compiled with. Generated code goes without.
add_library(factord_options INTERFACE)
target_include_directories(factord_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_options(factord_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -fno-math-errno)

# For code that is slow to compile and does little work, such as that which parses flags.
add_library(factord_cold_code INTERFACE)
if(FACTORD_SANITIZERS)
  target_compile_options(factord_cold_code INTERFACE -O0)
else()
  target_compile_options(factord_cold_code INTERFACE -O1)
endif()

# Of a template's copies the linker keeps the first. This puts the libraries before a program's own
# objects, so that their hot loops do not call copies that were compiled as cold code.
function(link_first program)
  foreach(library ${ARGN})
    target_link_options(${program} PRIVATE
      "LINKER:--whole-archive,$<TARGET_FILE:${library}>,--no-whole-archive")
  endforeach()
endfunction()
