if(LINALGD_SANITIZER STREQUAL "fuzzer")
  add_executable(linalgd-request-fuzzer
    fuzz/request_fuzzer.cc ${PROJECT_SOURCE_DIR}/src/backend/cpu/arrays.cc)
  target_link_libraries(linalgd-request-fuzzer PRIVATE linalgd_engine linalgd_wire)
  foreach(extension IN ITEMS npy mtx csv)
    add_executable(linalgd-${extension}-fuzzer fuzz/file_fuzzer.cc)
    target_compile_definitions(linalgd-${extension}-fuzzer PRIVATE LINALGD_EXTENSION="${extension}")
    target_link_libraries(linalgd-${extension}-fuzzer PRIVATE linalgd_formats)
  endforeach()
  return()
endif()

find_package(GTest CONFIG REQUIRED)
linalgd_add_prelude(gtest GTest::gmock)
target_compile_options(linalgd_gtest_prelude PRIVATE -O0)

add_executable(linalgd-unit-tests
  engine/arena_test.cc engine/call_groups_test.cc engine/checks_test.cc engine/crowd_test.cc
  engine/engine_test.cc engine/line_test.cc engine/pipeline_test.cc engine/quarantine_test.cc
  engine/recovery_test.cc engine/residents_test.cc engine/scheduling_test.cc engine/world.cc
  unit/checking_test.cc unit/device_cache_test.cc unit/options_test.cc unit/problem_test.cc
  engine/device_memory_test.cc engine/exclusive_test.cc unit/slabs_test.cc unit/text_test.cc
  unit/worker_test.cc unit/mixed_test.cc)
target_link_libraries(linalgd-unit-tests PRIVATE linalgd_engine linalgd_worker GTest::gmock_main)
target_compile_options(linalgd-unit-tests PRIVATE -O0 -Wno-sign-compare)
linalgd_use_prelude(gtest linalgd-unit-tests)

if(LINALGD_SANITIZER)
  return()
endif()

add_executable(linalgd-client-tests
  client/arrays_test.cc client/call_path_test.cc client/cases_test.cc client/client_test.cc
  client/resident_test.cc)
target_link_libraries(linalgd-client-tests PRIVATE linalgd_client linalgd_engine GTest::gmock_main)
target_compile_options(linalgd-client-tests PRIVATE -O0)

# Of the numerical suite, only the reference arithmetic and the packing of tensors are worth the
# compiler's time.
add_library(linalgd_reference OBJECT backend/fixture.cc backend/generator.cc backend/matrix.cc)
target_link_libraries(linalgd_reference PUBLIC linalgd_ops GTest::gtest)
target_compile_options(linalgd_reference PRIVATE -fcx-limited-range)

# One suite, linked with each backend.
add_library(linalgd_backend_suite OBJECT
  backend/arithmetic_test.cc backend/batch_test.cc backend/blocked_test.cc backend/checks_test.cc
  backend/cholesky_test.cc backend/clusters_test.cc backend/functions_test.cc
  backend/large_test.cc backend/ldl_test.cc backend/lu_test.cc backend/qr_test.cc
  backend/spectral_test.cc backend/variants_test.cc backend/mixed_test.cc)
target_link_libraries(linalgd_backend_suite PUBLIC linalgd_ops GTest::gmock_main)
target_compile_options(linalgd_backend_suite PRIVATE -O0)
add_subdirectory(emulator)
foreach(backend IN LISTS LINALGD_BACKENDS ITEMS emulated)
  add_executable(linalgd-${backend}-tests)
  target_link_libraries(linalgd-${backend}-tests
    PRIVATE linalgd_backend_suite linalgd_reference linalgd_${backend}_backend)
endforeach()
add_library(linalgd_gpu_suite OBJECT backend/gpu_arrays_test.cc backend/gpu_paths_test.cc)
target_link_libraries(linalgd_gpu_suite PUBLIC linalgd_ops GTest::gmock)
target_compile_options(linalgd_gpu_suite PRIVATE -O0)
linalgd_use_prelude(gtest linalgd_backend_suite linalgd_gpu_suite)
target_link_libraries(linalgd-emulated-tests PRIVATE linalgd_gpu_suite)
if(LINALGD_CUDA)
  add_subdirectory(fake_cuda)
  target_sources(linalgd-cuda-tests PRIVATE backend/cuda_failures_test.cc)
  target_link_libraries(linalgd-cuda-tests PRIVATE linalgd_gpu_suite linalgd_host)
  target_include_directories(linalgd-cuda-tests SYSTEM PRIVATE
    $<TARGET_PROPERTY:linalgd_cuda_libraries,INTERFACE_INCLUDE_DIRECTORIES>)
endif()

# Compiled here too, so that clang-tidy sees them.
add_library(linalgd_fuzzer_lint OBJECT EXCLUDE_FROM_ALL fuzz/file_fuzzer.cc fuzz/request_fuzzer.cc)
target_compile_definitions(linalgd_fuzzer_lint PRIVATE LINALGD_EXTENSION="csv")
target_link_libraries(linalgd_fuzzer_lint PRIVATE linalgd_wire)
