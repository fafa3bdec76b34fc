# Most of a small file's time goes to its headers. So those are precompiled, and a target's files are
# compiled several at a time, which means that their private names must differ. Every file still
# includes what it uses: scripts/lint reads them one by one, and without these.
option(CMAKE_UNITY_BUILD "Compile several files as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 15)

# Compiles preludes/NAME.h, with the flags that the libraries after NAME bring.
function(linalgd_add_prelude name)
  file(CONFIGURE OUTPUT ${name}_prelude.cc CONTENT "")
  add_library(linalgd_${name}_prelude OBJECT EXCLUDE_FROM_ALL
    ${CMAKE_CURRENT_BINARY_DIR}/${name}_prelude.cc)
  target_link_libraries(linalgd_${name}_prelude PRIVATE ${ARGN})
  target_precompile_headers(linalgd_${name}_prelude
    PRIVATE ${PROJECT_SOURCE_DIR}/cmake/preludes/${name}.h)
endfunction()

function(linalgd_use_prelude name)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM linalgd_${name}_prelude)
  endforeach()
endfunction()
