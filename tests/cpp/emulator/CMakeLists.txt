# The GPU's paths and kernels, compiled as plain C++.
get_property(portable GLOBAL PROPERTY LINALGD_PORTABLE_CUDA_SOURCES)
set(kernels ${portable})
list(FILTER kernels INCLUDE REGEX "\\.cu$")
list(REMOVE_ITEM portable ${kernels})
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(linalgd_emulated_kernels OBJECT ${kernels})
target_include_directories(linalgd_emulated_kernels BEFORE PRIVATE overlay)
target_compile_options(linalgd_emulated_kernels PRIVATE -O1 -fno-strict-aliasing
  "SHELL:-include tests/cpp/emulator/intrinsics.h"
  -Wno-unknown-pragmas -Wno-maybe-uninitialized -Wno-class-memaccess)
set_target_properties(linalgd_emulated_kernels PROPERTIES UNITY_BUILD_BATCH_SIZE 7)

add_library(linalgd_emulated_backend STATIC
  ${portable} backend.cc slabs.cc threads.cc $<TARGET_OBJECTS:linalgd_emulated_kernels>)
# It undoes a macro before any header is read.
set_source_files_properties(threads.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(linalgd_emulated_backend PUBLIC linalgd_host)

# A server in this folder takes the emulator for its GPU.
set(emulated ${PROJECT_BINARY_DIR}/emulated)
add_executable(linalgd-emulated-worker)
target_link_libraries(linalgd-emulated-worker
  PRIVATE linalgd_worker_main linalgd_worker linalgd_emulated_backend)
set_target_properties(linalgd-emulated-worker PROPERTIES
  OUTPUT_NAME linalgd-cuda-worker RUNTIME_OUTPUT_DIRECTORY ${emulated})
foreach(program IN ITEMS linalgd linalgd-cpu-worker)
  add_custom_command(OUTPUT ${emulated}/${program} DEPENDS ${program}
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:${program}> ${emulated})
endforeach()
add_custom_target(linalgd_emulated_server ALL
  DEPENDS ${emulated}/linalgd ${emulated}/linalgd-cpu-worker)
