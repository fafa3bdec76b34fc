#include "server/config.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <regex>

#include "base/machine.h"
#include "base/text.h"
#include "base/units.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

template <class Words>
size_t IndexOf(const std::string& word, const Words& among) {
  const auto found = std::ranges::find(among, word);
  if (found != among.end()) return found - among.begin();
  throw std::invalid_argument(Cat(Excerpt(word), " is not one of ", Join(among, ", ")));
}

// Adds options, each of which can also be set by LINALGD_NAME.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  void Group(std::string name) { group_ = std::move(name); }

  void Text(const std::string& name, std::string& value, const std::string& help) {
    Finish(name, app_.add_option(name, value, help)->capture_default_str());
  }

  template <class T>
  void Number(const std::string& name, T& value, T most, const std::string& help) {
    Parsed(name, "NUMBER", Cat(value), help, [&value, most](const std::string& text) {
      if (CLI::detail::lexical_cast(text, value) && value >= 1 && value <= most) return;
      throw std::invalid_argument(Cat(Excerpt(text), " is not a number from 1 to ", most));
    });
  }

  void Share(const std::string& name, double& value, const std::string& help) {
    Parsed(name, "NUMBER", Cat(value), help, [&value](const std::string& text) {
      if (CLI::detail::lexical_cast(text, value) && value >= 0 && value <= 1) return;
      throw std::invalid_argument(Cat(Excerpt(text), " is not a number from 0 to 1"));
    });
  }

  void Choice(const std::string& name, std::string& value, const std::vector<std::string>& among) {
    Parsed(name, "WORD", value, Join(among, ", "),
           [&value, among](const std::string& text) { value = among[IndexOf(text, among)]; });
  }

  // `names` are in the order of the enum.
  template <class Enum, size_t kCount>
  void Choice(const std::string& name, Enum& value,
              const std::array<std::string_view, kCount>& names, const std::string& help) {
    Parsed(name, "WORD", std::string(names.at(static_cast<size_t>(value))), help,
           [&value, names](const std::string& text) {
             value = static_cast<Enum>(IndexOf(text, names));
           });
  }

  void Switch(const std::string& name, bool& value, const std::string& help) {
    Finish(name, app_.add_flag(name, value, help));
  }

  CLI::Option* File(const std::string& name, std::string& path, const std::string& help) {
    return Parsed(name, "FILE", "", help, [&path](const std::string& text) {
      path = text;
      if (!std::ifstream(path)) throw std::invalid_argument(Cat("cannot read ", Quote(path)));
    });
  }

  void Time(const std::string& name, Duration& value, Duration least, const std::string& help) {
    Parsed(name, "TIME", Cat(ToSeconds(value), 's'), help,
           [&value, least](const std::string& text) {
             value = ParseDuration(text);
             if (value < least)
               throw std::invalid_argument(Cat("the least is ", ToSeconds(least), 's'));
           });
  }

  CLI::Option* Size(const std::string& name, int64_t& value, int64_t most,
                    const std::string& help) {
    return Parsed(name, "SIZE", FormatBytes(value), help, [&value, most](const std::string& text) {
      value = ParseSize(text);
      if (value >= Limits::kLeastSize && value <= most) return;
      throw std::invalid_argument(
          Cat("it must be between ", FormatBytes(Limits::kLeastSize), " and ", FormatBytes(most)));
    });
  }

  // `others` is a pattern for what it takes besides HOST:PORT.
  void Address(const std::string& name, std::string& value, const std::string& others,
               const std::string& help) {
    Parsed(name, "ADDRESS", value, help, [&value, others](const std::string& text) {
      std::smatch match;
      if (!std::regex_match(text, match, std::regex(R"((?:\[.+\]|[^:\s]+):(\d{1,5})|)" + others)) ||
          (match[1].matched && std::stoi(match[1]) > 65535)) {
        throw std::invalid_argument(
            Cat(Excerpt(text), " is not an address such as 127.0.0.1:50051"));
      }
      value = text == "off" ? "" : text;
    });
  }

 private:
  // CLI11's own checks are of no use: it silently skips a variable whose value fails one, so a
  // misspelt LINALGD_AUTH_TOKEN_FILE would leave the server open.
  template <class Parse>
  CLI::Option* Parsed(const std::string& name, const char* type, const std::string& shown,
                      const std::string& help, const Parse& parse) {
    const auto take = [name, parse](const std::string& text) {
      try {
        parse(text);
      } catch (const std::invalid_argument& error) {
        throw CLI::ValidationError(name, error.what());
      }
    };
    return Finish(name, app_.add_option_function<std::string>(name, take, help))
        ->type_name(type)
        ->default_str(shown);
  }

  CLI::Option* Finish(const std::string& name, CLI::Option* option) {
    const std::string variable = "LINALGD_" + ConstantCase(name.substr(2));
    return option->envname(variable)->group(group_)->take_last();
  }

  CLI::App& app_;
  std::string group_;
};

void AddNetwork(Flags& flags, Config& config) {
  flags.Group("Network");
  flags.Address("--listen", config.listen, "unix:.+",
                "gRPC: HOST:PORT or unix:PATH; port 0 picks one");
  flags.Address("--metrics-listen", config.metrics_listen, "off", "Prometheus /metrics, or off");
  flags.Address("--health-listen", config.health_listen, "off|unix:.+",
                "A second port with health alone and no TLS, for probes");
  flags.Text("--local-socket", config.local_socket, "Where clients on this host share memory");
  flags.Text("--advertise-address", config.advertise_address,
             "Where clients reach this replica; the listen address by default");
  flags.Text("--address-file", config.address_file, "Gets the bound addresses, as JSON");
  flags.Time("--max-connection-age", config.max_connection_age, 1s,
             "Clients then connect anew, and so find new replicas");
  flags.Time("--drain-delay", config.drain_delay, 0s,
             "After SIGTERM, how long calls are still taken while health says NOT_SERVING");
  flags.Time("--drain-timeout", config.drain_timeout, 0s, "Then how long admitted calls may take");
}

void AddDevices(Flags& flags, Config& config) {
  flags.Group("Devices");
  flags.Text("--devices", config.devices, "auto, cuda, or a list of cuda:N, UUIDs and cpu");
  flags.Number("--cpu-threads", config.cpu_threads, 1024, "Threads of all CPU workers together");
  flags.Switch("--no-standby", config.no_standby, "Saves device memory, but recovery takes longer");
  flags.Time("--heartbeat-timeout", config.heartbeat_timeout, 100ms, "Replaces a silent worker");
  flags.Time("--exit-after-outage", config.exit_after_outage, 0s,
             "Exits with 1 after so long without a ready device, to be restarted; 0 for never");
  flags.Text("--worker-dir", config.worker_dir, "The folder of the worker programs");
  flags.Switch("--allow-fault-injection", config.allow_fault_injection,
               "Lets `linalgctl fault` work");
  flags.Switch("--check", config.check, "Diagnoses driver, libraries and devices, then exits");
}

void AddChecks(Flags& flags, VerifyOptions& verify) {
  flags.Group("Checked answers");
  flags.Choice("--verify", verify.mode, kVerifyNames,
               Cat("standard: eigensolvers and SVDs above order ", kLargestTrustedOrder,
                   ", and a sample of the rest; all; or off: only the calls that ask"));
  flags.Share("--verify-sample", verify.sample, "The share of jobs in that sample, from 0 to 1");
}

void SettleLimits(Limits& limits) {
  if (limits.resident_memory == 0) limits.resident_memory = limits.host_memory / 2;
  if (limits.resident_memory >= limits.host_memory) {
    throw CLI::ValidationError("--resident-memory",
                               Cat("it must leave calls some of the ",
                                   FormatBytes(limits.host_memory), " of --host-memory"));
  }
  if (limits.handle_ttl > Limits::kLongestTtl) {
    throw CLI::ValidationError("--handle-ttl",
                               Cat("the most is ", ToSeconds(Limits::kLongestTtl), 's'));
  }
}

void AddLimits(Flags& flags, Limits& limits) {
  flags.Group("Limits");
  flags.Size("--host-memory", limits.host_memory, int64_t{1} << 50, "The budget for all tensors");
  flags
      .Size("--resident-memory", limits.resident_memory, int64_t{1} << 50,
            "The share of it for resident tensors; half by default")
      ->default_str("");
  flags
      .Size("--device-memory", limits.device_memory, int64_t{1} << 50,
            "For device tensors and clients' buffers on each GPU; three quarters of it by default")
      ->default_str("");
  flags.Number<int64_t>("--max-handles", limits.max_handles, 1 << 20, "Resident tensors at once");
  flags.Time("--handle-ttl", limits.handle_ttl, 1ms, "How long one lasts unused, by default");
  flags.Size("--max-message-size", limits.max_message_bytes, std::numeric_limits<int32_t>::max(),
             "The largest unary call; more goes by stream");
  flags.Number<int64_t>("--max-calls", limits.max_calls, 16384, "Calls admitted at once");
  flags.Number<int64_t>("--max-connections", limits.max_connections, 1 << 20, "At once");
  flags.Number("--max-matrices", limits.max_matrices, int64_t{1} << 40, "In one call");
  flags.Number("--max-flops", limits.max_flops, 1e30, "One call's estimated work");
  flags.Time("--admission-wait", limits.admission_wait, 0s, "How long a call waits for memory");
  flags.Time("--transfer-timeout", limits.transfer_timeout, 100ms, "How long a client may stall");
  flags.Time("--job-timeout", limits.job_timeout, 100ms, "The ceiling on one piece of a call");
}

void AddSecurity(Flags& flags, Security& security) {
  flags.Group("Security (files are read again when they change)");
  CLI::Option* cert = flags.File("--tls-cert", security.tls_cert, "The certificate chain, in PEM");
  cert->needs(flags.File("--tls-key", security.tls_key, "Its private key")->needs(cert));
  flags.File("--tls-client-ca", security.tls_client_ca, "Callers need a certificate from it")
      ->needs(cert);
  flags.File("--auth-token-file", security.auth_token_file, "Callers' bearer tokens, one a line");
  flags.File("--admin-token-file", security.admin_token_file, "Tokens for drain, resume and fault");
  flags.File("--tenants-file", security.tenants_file, "Names callers, with weights and limits");
}

}  // namespace

std::variant<Config, int> ParseFlags(int argc, const char* const* argv) {
  Config config;
  config.limits.host_memory = UsableMemory() / 2;
  config.cpu_threads = UsableCores();
  std::error_code no_proc;
  config.worker_dir = std::filesystem::read_symlink("/proc/self/exe", no_proc).parent_path();

  CLI::App app("Batched dense linear algebra on NVIDIA GPUs, over gRPC.", "linalgd");
  app.set_version_flag("--version", LINALGD_VERSION);
  Flags flags(app);
  AddNetwork(flags, config);
  AddDevices(flags, config);
  AddChecks(flags, config.verify);
  AddLimits(flags, config.limits);
  AddSecurity(flags, config.security);
  flags.Group("Logging");
  flags.Choice("--log-format", config.log_format, {"text", "json"});
  flags.Choice("--log-level", config.log_level, {"debug", "info", "warning", "error"});
  try {
    app.parse(argc, argv);
    SettleLimits(config.limits);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return config;
}

}  // namespace linalgd
