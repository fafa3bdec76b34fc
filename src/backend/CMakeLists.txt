find_library(OPENBLAS_LIBRARY openblas REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR lapacke.h REQUIRED)

add_library(linalgd_checks STATIC checks/exam.cc)
target_link_libraries(linalgd_checks PUBLIC linalgd_core)

# The routines on LAPACK, which every worker has.
add_library(linalgd_host STATIC cpu/arrays.cc cpu/backend.cc cpu/checks.cc cpu/lapack.cc)
target_include_directories(linalgd_host SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(linalgd_host PUBLIC linalgd_checks PRIVATE ${OPENBLAS_LIBRARY})
add_library(linalgd_cpu_backend STATIC cpu/entry.cc)
target_link_libraries(linalgd_cpu_backend PUBLIC linalgd_host)
set_source_files_properties(cpu/arrays.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
linalgd_use_prelude(standard linalgd_checks linalgd_host linalgd_cpu_backend)

# What needs no more of CUDA than cuda/context.h, and so runs under the tests' emulator too. The
# slowest to compile come first.
set(kernels
  grid/arrays warp/lu block/strip_lu warp/substitution warp/cholesky block/strip_cholesky
  block/eig block/eigh block/svd block/checks block/cholesky block/lstsq block/lu block/qr
  block/reflect block/streamed_substitution block/trsm
  block/patch_qr block/patch_lstsq block/tile_qr block/panel_lu block/sweep block/tile_reflect
  grid/orthogonal grid/direct grid/eigen grid/composed grid/products grid/copies
  grid/chained_substitution
  staged/reduce staged/divide staged/staged staged/back_transform staged/in_registers
  staged/eig staged/hessenberg staged/multishift
  thread/cholesky thread/lstsq thread/lu thread/qr
  block/condition block/expm block/ldl block/pivoted_qr grid/maps grid/padding)
list(TRANSFORM kernels REPLACE ".+" "kernels/\\0.cu")
set(portable ${kernels} blocked.cc fused_direct.cc fused_orthogonal.cc map_chain.cc mixed.cc
  mixed_checks.cc paths.cc primitives.cc size_classes.cc)
list(TRANSFORM portable PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/cuda/)
set_property(GLOBAL PROPERTY LINALGD_PORTABLE_CUDA_SOURCES ${portable})

if(LINALGD_CUDA)
  # The worker, the tests and the benchmark share this one copy of the kernels.
  add_library(linalgd_cuda_backend SHARED ${portable}
    cuda/kernels/thread/faults.cu cuda/kernels/grid/addresses.cu
    cuda/backend.cc cuda/blas.cc cuda/classify.cc cuda/clusters.cc cuda/context.cc
    cuda/discovery.cc cuda/eigensolvers.cc cuda/factorizations.cc cuda/slabs.cc)
  set_target_properties(linalgd_cuda_backend PROPERTIES
    OUTPUT_NAME linalgd_cuda UNITY_BUILD_MODE GROUP)
  # nvcc takes five seconds for any file. The slow kernels stay apart, so that a change to one is
  # quick to try.
  get_target_property(sources linalgd_cuda_backend SOURCES)
  foreach(source IN LISTS sources)
    if(source MATCHES "\\.cc$")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP host)
    elseif(source MATCHES "thread/(cholesky|lstsq|lu|qr)")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP thread)
    elseif(source MATCHES "block/(cholesky|reflect|streamed_substitution|trsm)|products|addresses")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP quick)
    elseif(source MATCHES "block/(condition|expm|ldl|pivoted_qr)")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP teams)
    endif()
  endforeach()
  target_compile_options(linalgd_cuda_backend PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr;-Werror=cross-execution-space-call>")
  target_link_libraries(linalgd_cuda_backend
    PRIVATE linalgd_checks linalgd_cuda_libraries INTERFACE $<LINK_ONLY:linalgd_cuda_libraries>)
  # The benchmark loads it beside PyTorch, whose process has a CUDA runtime of its own.
  target_link_options(linalgd_cuda_backend PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
endif()
