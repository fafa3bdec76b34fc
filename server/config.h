// The server's flags.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>

#include "base/clock.h"
#include "core/checking.h"
#include "core/error.h"

namespace linalgd {

struct Limits {
  int64_t host_memory = 0;
  int64_t resident_memory = 0;
  int64_t device_memory = 0;  // For each GPU. 0 leaves it to the size of the GPU.
  int64_t max_handles = 65536;
  Duration handle_ttl = std::chrono::minutes(10);
  int64_t max_message_bytes = int64_t{64} << 20;
  int64_t max_calls = 512;
  int64_t max_connections = 1024;
  int64_t max_matrices = int64_t{1} << 30;
  double max_flops = 1e16;
  Duration admission_wait = std::chrono::seconds(1);
  Duration transfer_timeout = std::chrono::seconds(30);
  Duration job_timeout = std::chrono::seconds(600);

  static constexpr int64_t kLeastSize = int64_t{64} << 10;  // Of any that a flag gives.
  static constexpr Duration kLongestTtl = std::chrono::hours(7 * 24);
  static constexpr int kStreamsPerConnection = 256;
  // What a stream may send before it is read. A whole chunk fits, and needs no word from us.
  static constexpr int kStreamWindow = 1088 << 10;
  static constexpr int kSharedBuffers = 1024;
  static constexpr int64_t kProgramCacheBytes = int64_t{80} << 20;
  // One request or reply in ComputeMany.
  int64_t many_call_bytes() const { return std::min(max_message_bytes / 4, int64_t{256} << 10); }
  // What gRPC may hold of messages before they are admitted.
  int64_t transport_memory() const { return std::max(4 * max_message_bytes, int64_t{128} << 20); }
  // What it may hold of all messages, whatever their method and their stage.
  int64_t backstop_memory() const { return transport_memory() * 7 / 4; }

  Error NoRoomForMessages() const {
    return {Reason::kHostMemoryBusy,
            Cat("other calls' messages fill the ", FormatBytes(transport_memory()),
                " that --max-message-size sets aside for receiving; retry shortly")};
  }
};

struct Security {
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string auth_token_file;
  std::string admin_token_file;
  std::string tenants_file;
};

struct Config {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";  // Empty for none, like the next four.
  std::string health_listen;
  std::string local_socket;
  std::string advertise_address;
  std::string address_file;

  std::string devices = "auto";
  std::string worker_dir;
  int cpu_threads = 0;
  bool no_standby = false;
  Duration heartbeat_timeout = std::chrono::seconds(2);
  Duration exit_after_outage{};  // 0 for never.

  VerifyOptions verify;
  Limits limits;
  Security security;

  Duration drain_delay{};
  Duration drain_timeout = std::chrono::seconds(25);
  Duration max_connection_age = std::chrono::minutes(5);

  std::string log_format = "text";
  std::string log_level = "info";
  bool allow_fault_injection = false;
  bool check = false;
};

// Reads flags and the environment. After --help, or an error that it has printed, it returns the
// status with which to exit.
std::variant<Config, int> ParseFlags(int argc, const char* const* argv);

}  // namespace linalgd
