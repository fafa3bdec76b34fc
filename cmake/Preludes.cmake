# Precompiled headers. Parsing gRPC anew for each file would be a third of the build. Every file
# still includes what it uses: scripts/lint reads them without these.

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
