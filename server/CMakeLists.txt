find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

add_executable(linalgd
  admission.cc check.cc config.cc devices.cc exchange.cc gate.cc gauges.cc listener.cc log.cc
  machine.cc main.cc metrics.cc server.cc service.cc telemetry.cc tokens.cc watchdog.cc)
target_link_libraries(linalgd PRIVATE
  linalgd_engine linalgd_grpc linalgd_wire absl::log_globals absl::log_initialize
  absl::log_sink_registry CLI11::CLI11 gRPC::grpc++_reflection prometheus-cpp::pull spdlog::spdlog)
add_dependencies(linalgd linalgd-cpu-worker)
