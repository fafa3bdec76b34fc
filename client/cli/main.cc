// linalgctl
#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>

#include "client/cli/commands.h"
#include "core/heap.h"
#include "core/text.h"
#include "core/units.h"

namespace linalgd::cli {
namespace {

struct Arguments {
  std::string server = "localhost:50051";
  std::string timeout;
  std::string token_file;
  ClientOptions options;

  std::string subject;  // The command's one argument.
  bool json = false;
  bool once = false;
  BenchOptions bench;
  std::string duration = "3s";
};

void AddConnectionFlags(CLI::App& app, Arguments& given) {
  ClientOptions& options = given.options;
  app.add_option("--server", given.server, "HOST:PORT, unix:PATH or any gRPC target")
      ->envname("LINALGD_SERVER")
      ->capture_default_str();
  app.add_option("--timeout", given.timeout,
                 "10s by default; 120s for `fault`, and none for `bench`");
  app.add_option("--token", options.token, "A bearer token")->envname("LINALGD_TOKEN");
  app.add_option("--token-file", given.token_file, "A file whose first token is used");
  app.add_flag("--tls", options.tls, "Use TLS with the system's roots");
  app.add_option("--tls-ca", options.tls_ca, "Use TLS with these roots");
  CLI::Option* cert = app.add_option("--tls-cert", options.tls_cert, "A client certificate");
  cert->needs(app.add_option("--tls-key", options.tls_key, "Its private key")->needs(cert));
  app.add_option("--tls-server-name", options.tls_server_name,
                 "The name that the server must have");
}

void AddCommands(CLI::App& app, Arguments& given) {
  app.require_subcommand(1);
  app.fallthrough();
  app.add_subcommand("status", "Shows each worker")->add_flag("--json", given.json);
  app.add_subcommand("health", "Exits with 0 if the server is serving")
      ->add_option("--service", given.subject, "`liveness`, in place of readiness");
  for (const auto& [name, help] : {std::pair{"drain", "Takes a device out of service"},
                                   std::pair{"resume", "Puts a device back in service"}}) {
    app.add_subcommand(name, help)
        ->add_option("DEVICE", given.subject, "Its name or UUID")
        ->required();
  }
  CLI::App* fault = app.add_subcommand("fault", "Sends a call that brings its worker down");
  fault->add_option("KIND", given.subject)
      ->required()
      ->check(CLI::IsMember({"illegal-address", "illegal-instruction", "assert", "crash", "hang"}));
  fault->add_flag("--once", given.once, "Only the first time that it runs");
  fault->add_flag("--json", given.json);
}

void AddBench(CLI::App& app, Arguments& given) {
  BenchOptions& options = given.bench;
  CLI::App* bench =
      app.add_subcommand("bench", "Repeats one call, checks it, and prints its speed");
  bench->option_defaults()->always_capture_default();
  bench->add_option("OPERATION", options.operation, "Such as solve or svd")->required();
  bench->add_option("--shape", options.shape, "The first operand's, such as 1000,8,8")
      ->required()
      ->delimiter(',')
      ->allow_extra_args(false);
  bench->add_option("--dtype", options.dtype);
  bench->add_option("--columns", options.columns, "Of a right-hand side")
      ->check(CLI::Range(1, 1 << 24));
  bench->add_option("--concurrency", options.concurrency, "Callers")->check(CLI::Range(1, 4096));
  bench->add_option("--connections", given.options.connections)->check(CLI::Range(1, 256));
  bench->add_option("--duration", given.duration, "After a warm-up of a fifth of that");
  bench->add_flag("--json", given.json);
}

std::string FirstToken(const std::string& path) {
  std::ifstream file(path);
  if (const auto tokens = ReadEntries(file); !tokens.empty()) return tokens.front();
  throw std::invalid_argument(Cat("--token-file: no token can be read from ", path));
}

int Run(const std::string& command, Arguments given) {
  if (given.timeout.empty() && command == "bench") given.timeout = "0";
  if (given.timeout.empty()) given.timeout = command == "fault" ? "120s" : "10s";
  given.options.timeout =
      std::chrono::ceil<std::chrono::milliseconds>(ParseDuration(given.timeout));
  if (!given.token_file.empty()) given.options.token = FirstToken(given.token_file);
  const Client client(given.server, given.options);

  if (command == "status") return Status(client, given.json);
  if (command == "fault") return Fault(client, given.subject, given.once, given.json);
  if (command == "bench") {
    given.bench.duration = ParseDuration(given.duration);
    return Bench(client, given.bench, given.json);
  }
  if (command == "health") {
    const bool serving = client.IsServing(given.subject);
    std::cout << (serving ? "SERVING\n" : "NOT_SERVING\n");
    return serving ? 0 : 1;
  }
  if (command == "drain") {
    client.Drain(given.subject);
    std::cout << given.subject << " takes no more work. It is free once `status` shows no pid.\n";
  } else {
    client.Resume(given.subject);
    std::cout << given.subject << " is going back into service.\n";
  }
  return 0;
}

int Main(int argc, char** argv) {
  KeepFreedMemory();
  Arguments given;
  CLI::App app("Looks after a linalgd server.", "linalgctl");
  app.set_version_flag("--version", LINALGD_VERSION);
  AddConnectionFlags(app, given);
  AddCommands(app, given);
  AddBench(app, given);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return Run(app.get_subcommands().front()->get_name(), given);
}

}  // namespace
}  // namespace linalgd::cli

int main(int argc, char** argv) {
  try {
    return linalgd::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "linalgctl: " << error.what() << '\n';
    return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
  }
}
