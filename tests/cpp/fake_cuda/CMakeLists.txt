# The CUDA backend's host code, linked with a pretend runtime in place of NVIDIA's libraries.
set(real backend.cc classify.cc context.cc discovery.cc eigensolvers.cc slabs.cc)
list(TRANSFORM real PREPEND ${PROJECT_SOURCE_DIR}/src/backend/cuda/)
add_executable(linalgd-fake-cuda-tests cards_test.cc machine.cc slab_driver.cc ${real})
target_include_directories(linalgd-fake-cuda-tests SYSTEM PRIVATE ${CUSOLVER_INCLUDE_DIR})
target_link_libraries(linalgd-fake-cuda-tests PRIVATE linalgd_core GTest::gmock_main)
# So that only the calls which the tests can reach need a fake.
target_compile_options(linalgd-fake-cuda-tests PRIVATE -O0 -Wno-sign-compare -ffunction-sections)
target_link_options(linalgd-fake-cuda-tests PRIVATE LINKER:--gc-sections)
