find_package(prometheus-cpp CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog CONFIG REQUIRED)

add_executable(linalgd
  admission.cc certificates.cc check.cc config.cc devices.cc exchange.cc footprint.cc gate.cc gauges.cc
  intake.cc listener.cc local_call.cc local_socket.cc log.cc log_outlet.cc
  main.cc metrics.cc rpc_call.cc server.cc
  service.cc stream_call.cc telemetry.cc tokens.cc unary_calls.cc watchdog.cc
  sockets/connection.cc sockets/connections.cc sockets/page_server.cc sockets/port.cc)
target_link_libraries(linalgd PRIVATE
  linalgd_engine linalgd_wire absl::log_globals absl::log_initialize
  absl::log_sink_registry CLI11::CLI11 gRPC::grpc++ gRPC::grpc++_reflection OpenSSL::SSL prometheus-cpp::core
  spdlog::spdlog)
# Reflection gives out descriptors that no code refers to, which the linker would drop.
set_property(TARGET linalgd PROPERTY LINK_LIBRARY_OVERRIDE_linalgd_messages WHOLE_ARCHIVE)
add_dependencies(linalgd linalgd-cpu-worker)
linalgd_use_prelude(grpc linalgd)
