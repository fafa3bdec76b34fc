find_package(GTest CONFIG REQUIRED)

if(LINALGD_SANITIZER)
  return()
endif()

# One suite, linked with each backend.
add_library(linalgd_backend_suite OBJECT
  backend/arithmetic_test.cc backend/batch_test.cc backend/cholesky_test.cc backend/fixture.cc
  backend/generator.cc backend/lu_test.cc backend/matrix.cc backend/qr_test.cc
  backend/spectral_test.cc)
target_link_libraries(linalgd_backend_suite PUBLIC linalgd_ops GTest::gtest_main)
# Only the reference arithmetic is worth the compiler's time.
target_compile_options(linalgd_backend_suite PRIVATE -O1)
set_source_files_properties(backend/generator.cc backend/matrix.cc
  PROPERTIES COMPILE_OPTIONS "-O2;-fcx-limited-range")
foreach(backend IN LISTS LINALGD_BACKENDS)
  add_executable(linalgd-${backend}-tests)
  target_link_libraries(linalgd-${backend}-tests
    PRIVATE linalgd_backend_suite linalgd_${backend}_backend)
endforeach()
