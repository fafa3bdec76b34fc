find_library(OPENBLAS_LIBRARY openblas REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR lapacke.h REQUIRED)
add_library(linalgd_cpu_backend STATIC cpu/backend.cc cpu/lapack.cc)
target_include_directories(linalgd_cpu_backend SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(linalgd_cpu_backend PUBLIC linalgd_core PRIVATE ${OPENBLAS_LIBRARY})

if(LINALGD_CUDA)
  add_library(linalgd_cuda_backend STATIC
    cuda/kernels/composed.cu cuda/kernels/faults.cu cuda/kernels/helpers.cu
    cuda/kernels/small_cholesky.cu cuda/kernels/small_lu.cu cuda/kernels/small_substitution.cu
    cuda/kernels/unblocked.cu
    cuda/backend.cc cuda/blas.cc cuda/classify.cc cuda/context.cc cuda/discovery.cc
    cuda/eigensolvers.cc cuda/factorizations.cc cuda/paths.cc)
  target_compile_options(linalgd_cuda_backend PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr>")
  target_link_libraries(linalgd_cuda_backend
    PUBLIC linalgd_core CUDA::cudart_static CUDA::cublas CUDA::cusolver)
endif()
