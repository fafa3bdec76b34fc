add_library(linalgd_client STATIC
  cpp/arrays.cc cpp/assembly.cc cpp/client.cc cpp/connections.cc cpp/dispatch.cc cpp/encoding.cc
  cpp/operations.cc cpp/parts.cc cpp/passes.cc cpp/pipeline.cc cpp/program.cc cpp/program_cache.cc
  cpp/replica.cc cpp/results.cc cpp/retries.cc cpp/scope.cc cpp/tensor.cc
  cpp/carriers/local.cc cpp/carriers/many.cc cpp/carriers/many_stream.cc
  cpp/carriers/packet_socket.cc cpp/carriers/rpc.cc)
target_include_directories(linalgd_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>)
target_compile_features(linalgd_client PUBLIC cxx_std_20)
target_link_libraries(linalgd_client PUBLIC linalgd_grpc PRIVATE linalgd_wire)
set_target_properties(linalgd_client PROPERTIES EXPORT_NAME client)

add_executable(linalgctl
  cli/bench.cc cli/failures.cc cli/fault.cc cli/main.cc cli/operands.cc cli/operate.cc
  cli/outputs.cc cli/progress.cc cli/status.cc cli/syntax.cc cli/table_flags.cc cli/workload.cc)
target_link_libraries(linalgctl PRIVATE linalgd_client linalgd_formats linalgd_ops CLI11::CLI11)
# Its help is made of the comments in operations.proto.
set(operations_proto ${PROJECT_SOURCE_DIR}/proto/linalgd/v1/operations.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${operations_proto})
file(READ ${operations_proto} text)
file(CONFIGURE OUTPUT operations_proto.inc CONTENT "R\"proto(@text@)proto\"" @ONLY)
target_include_directories(linalgctl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

linalgd_use_prelude(grpc linalgd_client linalgctl)

# cmake --install build --prefix PREFIX
install(TARGETS linalgd_client linalgd_core linalgd_grpc linalgd_messages linalgd_ops linalgd_wire
  EXPORT linalgd-targets ARCHIVE DESTINATION lib)
install(EXPORT linalgd-targets NAMESPACE linalgd:: DESTINATION lib/cmake/linalgd)
install(FILES cpp/linalgd-config.cmake DESTINATION lib/cmake/linalgd)
install(DIRECTORY cpp/include/linalgd ${PROJECT_BINARY_DIR}/proto/linalgd DESTINATION include
  FILES_MATCHING PATTERN *.h)

# The example is a project of its own. It is named here so that clang-tidy sees it.
add_library(linalgd_example_lint OBJECT EXCLUDE_FROM_ALL examples/cpp/resident.cc examples/cpp/solve.cc)
target_link_libraries(linalgd_example_lint PRIVATE linalgd_client)
