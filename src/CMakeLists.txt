# Nothing here includes gRPC, and only wire/ includes protobuf.

add_library(linalgd_core STATIC core/options.cc core/problem.cc core/shape.cc core/text.cc)
target_link_libraries(linalgd_core PUBLIC Threads::Threads)

add_library(linalgd_ops STATIC
  ops/arithmetic.cc ops/cost.cc ops/direct.cc ops/operation.cc ops/orthogonal.cc ops/plan.cc
  ops/planner.cc ops/spectral.cc)
target_link_libraries(linalgd_ops PUBLIC linalgd_core)

add_subdirectory(backend)
