add_executable(linalgd-echo echo/echo.cc)
target_link_libraries(linalgd-echo PRIVATE gRPC::grpc++ linalgd_messages)
linalgd_use_prelude(grpc linalgd-echo)

if(LINALGD_CUDA)
  add_library(linalgd_bench SHARED bridge/bridge.cc)
  target_link_libraries(linalgd_bench PRIVATE linalgd_cuda_backend linalgd_ops)
  # It is loaded beside PyTorch, whose process has a C++ library and a CUDA runtime of its own.
  target_link_options(linalgd_bench PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endif()
