find_library(OPENBLAS_LIBRARY openblas REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR lapacke.h REQUIRED)
add_library(linalgd_lapack STATIC cpu/lapack.cc)
target_include_directories(linalgd_lapack SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(linalgd_lapack PUBLIC linalgd_core PRIVATE ${OPENBLAS_LIBRARY})
add_library(linalgd_cpu_backend STATIC cpu/backend.cc)
target_link_libraries(linalgd_cpu_backend PUBLIC linalgd_lapack)

# What needs no more of CUDA than cuda/context.h, and so runs under the tests' emulator too.
set(portable
  kernels/grid/composed.cu kernels/block/eig.cu kernels/warp/lu.cu kernels/block/svd.cu kernels/block/eigh.cu
  kernels/block/cholesky.cu kernels/block/lstsq.cu kernels/block/lu.cu kernels/grid/products.cu kernels/block/qr.cu
  kernels/block/reflect.cu kernels/warp/cholesky.cu kernels/warp/substitution.cu
  kernels/block/streamed_substitution.cu kernels/block/trsm.cu
  kernels/thread/cholesky.cu kernels/thread/lstsq.cu kernels/thread/lu.cu kernels/thread/qr.cu
  blocked.cc fused_direct.cc fused_orthogonal.cc paths.cc primitives.cc)
list(TRANSFORM portable PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/cuda/)
set_property(GLOBAL PROPERTY LINALGD_PORTABLE_CUDA_SOURCES ${portable})

if(LINALGD_CUDA)
  add_library(linalgd_cuda_backend STATIC ${portable}
    cuda/kernels/thread/faults.cu cuda/kernels/grid/addresses.cu
    cuda/backend.cc cuda/blas.cc cuda/classify.cc cuda/context.cc cuda/discovery.cc
    cuda/eigensolvers.cc cuda/factorizations.cc)
  target_compile_options(linalgd_cuda_backend PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr>")
  target_link_libraries(linalgd_cuda_backend
    PUBLIC linalgd_core CUDA::cudart_static CUDA::cublas CUDA::cusolver)
endif()
