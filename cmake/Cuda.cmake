# Finds nvcc and NVIDIA's libraries. The compiler may be newer than the libraries, and bring none.
set(LINALGD_CUDA_LIBRARIES "" CACHE PATH "A CUDA 13 toolkit with cuBLAS and cuSOLVER; nvcc's if empty")

enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)
# This level is for the host's side of a kernel's file, which only launches.
set(CMAKE_CUDA_FLAGS_RELEASE "-O1 -DNDEBUG")
find_package(CUDAToolkit 13.0 REQUIRED)

# NVIDIA's release notes have these as 6111901 and 6156910.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13.3)
  message(WARNING "nvcc ${CMAKE_CUDA_COMPILER_VERSION} can miscompile kernels with nested "
    "divergence, as ours have, and so give wrong answers. Use nvcc 13.3 or later, which "
    "scripts/build installs unless CUDACXX names another.")
endif()

set(roots ${LINALGD_CUDA_LIBRARIES} ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_TARGET_DIR})
find_path(CUSOLVER_INCLUDE_DIR cusolverDn.h REQUIRED NO_DEFAULT_PATH HINTS ${roots}
  PATH_SUFFIXES targets/x86_64-linux/include include)
add_library(linalgd_cuda_libraries INTERFACE)
# The libraries' headers go only with the runtime's that lie beside them. Kernels include neither.
target_include_directories(linalgd_cuda_libraries SYSTEM INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:${CUSOLVER_INCLUDE_DIR}>)
target_link_libraries(linalgd_cuda_libraries INTERFACE $<LINK_ONLY:CUDA::cudart_static>)
foreach(library IN ITEMS cublas cusolver)
  find_library(${library}_LIBRARY ${library} REQUIRED NO_DEFAULT_PATH HINTS ${roots}
    PATH_SUFFIXES targets/x86_64-linux/lib lib64 lib)
  target_link_libraries(linalgd_cuda_libraries INTERFACE ${${library}_LIBRARY})
endforeach()
