# find_package(linalgd) gives the target linalgd::client.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Protobuf CONFIG)
find_dependency(gRPC CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/linalgd-targets.cmake)
