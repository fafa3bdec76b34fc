add_library(linalgd_client STATIC cpp/client.cc)
target_include_directories(linalgd_client PUBLIC cpp/include)
target_link_libraries(linalgd_client PUBLIC linalgd_grpc)

add_executable(linalgctl cli/fault.cc cli/main.cc cli/status.cc)
target_link_libraries(linalgctl PRIVATE linalgd_client linalgd_core CLI11::CLI11)
