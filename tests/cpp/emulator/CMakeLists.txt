# The GPU's paths and kernels, compiled as plain C++.
get_property(portable GLOBAL PROPERTY LINALGD_PORTABLE_CUDA_SOURCES)
set(kernels ${portable})
list(FILTER kernels INCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
  "-O1;-fno-strict-aliasing;-include;tests/cpp/emulator/intrinsics.h;-Wno-unknown-pragmas;-Wno-maybe-uninitialized;-Wno-class-memaccess")

add_library(linalgd_emulated_backend STATIC ${portable} backend.cc threads.cc)
target_include_directories(linalgd_emulated_backend BEFORE PRIVATE overlay)
target_link_libraries(linalgd_emulated_backend PUBLIC linalgd_lapack)
