find_package(prometheus-cpp CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

add_executable(linalgd
  check.cc config.cc devices.cc main.cc server.cc
  auth/certificates.cc auth/gate.cc auth/tenant_file.cc auth/tenants.cc auth/tokens.cc
  call/admission.cc call/exchange.cc call/footprint.cc call/programs.cc call/staging.cc
  local/local_call.cc local/local_socket.cc local/tickets.cc
  observe/gauges.cc observe/log.cc observe/log_outlet.cc observe/metrics.cc observe/telemetry.cc
  observe/tenant_series.cc
  rpc/intake.cc rpc/listener.cc rpc/many_call.cc rpc/many_stream.cc rpc/reflection.cc
  rpc/rpc_call.cc rpc/service.cc rpc/stream_call.cc rpc/unary_calls.cc rpc/watchdog.cc
  sockets/connection.cc sockets/connections.cc sockets/page_server.cc sockets/port.cc)
target_link_libraries(linalgd PRIVATE
  linalgd_engine linalgd_reflection linalgd_wire absl::log_globals absl::log_initialize
  absl::log_sink_registry CLI11::CLI11 gRPC::grpc++ OpenSSL::SSL prometheus-cpp::core
  spdlog::spdlog yaml-cpp::yaml-cpp)
add_dependencies(linalgd linalgd-cpu-worker)
linalgd_use_prelude(grpc linalgd)
