// linalgctl
#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>

#include "base/heap.h"
#include "base/text.h"
#include "base/units.h"
#include "client/cli/commands.h"
#include "client/cli/operands.h"
#include "client/cli/syntax.h"

namespace linalgd::cli {
namespace {

constexpr const char* kFooter = R"(Examples:
  linalgctl solve A.mtx b.csv -o x.npy
  linalgctl svd A.npy --thin -o u=U.npy -o s=S.csv
  linalgctl solve --help

Exit status: 0 done; 1 the call or a write failed; 2 bad usage or a bad file; 3 a matrix failed.)";

constexpr const char* kOperationFooter =
    "Reads .npy, FILE.npz[:NAME], Matrix Market, CSV and plain text, also packed by gzip; - is "
    "standard input. In "
    "shapes, ... is the batch and k is min(m, n). A right-hand side is (..., n, r) or a vector. "
    "`linalgctl --help` has the exit statuses.";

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
  FileCall call;
};

void AddConnectionFlags(CLI::App& app, Arguments& given) {
  ClientOptions& options = given.options;
  app.add_option("--server", given.server, "HOST:PORT, unix:PATH or any gRPC target")
      ->envname("LINALGD_SERVER")
      ->capture_default_str();
  app.add_option("--timeout", given.timeout,
                 "10s by default; 120s for `fault`, and none for `bench` and operations");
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
  CLI::App* fault = app.add_subcommand(
      "fault", "Sends a call that brings its worker down, or gets a wrong answer");
  fault->add_option("KIND", given.subject)
      ->required()
      ->check(CLI::IsMember(
          {"illegal-address", "illegal-instruction", "assert", "crash", "hang", "corrupt"}));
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
  bench->add_option("--local-socket", given.options.local_socket, "The server's, for small calls");
  bench->add_option("--duration", given.duration, "After a warm-up of a fifth of that");
  bench->add_flag("--json", given.json);
}

void AddOption(CLI::App& command, const OptionSyntax& option, FileCall& call) {
  using Kind = OptionSyntax::Kind;
  std::string word = option.name;
  std::ranges::replace(word, '_', '-');
  const std::string flag = "--" + word;
  const std::string& help = option.help;
  const auto set = [&call, name = option.name](const auto& value) { call.options[name] = value; };
  if (option.kind == Kind::kReal) {
    command.add_option_function<double>(flag, set, help);
  } else if (option.kind == Kind::kInteger) {
    command.add_option_function<int64_t>(flag, set, help);
  } else if (option.kind == Kind::kReals) {
    command.add_option_function<std::vector<double>>(flag, set, help)
        ->delimiter(',')
        ->allow_extra_args(false);
  } else if (option.kind == Kind::kIntegers) {
    command.add_option_function<std::vector<int64_t>>(flag, set, help)
        ->delimiter(',')
        ->allow_extra_args(false);
  } else if (option.kind == Kind::kChoice) {
    const auto choose = [set, choices = option.choices](const std::string& choice) {
      set(int64_t{choices.at(Lowercase(choice))});
    };
    command.add_option_function<std::string>(flag, choose, help)
        ->check(CLI::IsMember(option.choices, CLI::ignore_case));
  } else {
    CLI::Option* on = command.add_flag_callback(flag, [set] { set(true); }, help);
    if (option.kind != Kind::kEitherWay) return;
    const std::string opposite = word == "upper" ? "--lower" : "--no-" + word;
    command.add_flag_callback(opposite, [set] { set(false); }, "In place of " + flag)->excludes(on);
  }
}

void AddFileFlags(CLI::App& command, FileCall& call) {
  command.option_defaults()->group("FILES");
  command
      .add_option("-o,--output", call.outputs,
                  "A .npy, .mtx, .csv, .tsv or .txt file, or - to print. Give one for each output, "
                  "in order or by name. Without any, all are printed")
      ->type_name("[NAME=]FILE")
      ->allow_extra_args(false);
  command.add_option_function<std::string>(
      "--dtype", [&call](const std::string& name) { call.dtype = TypeNamed(name); },
      "Compute in float32, float64, complex64 or complex128, not in the operands' type");
  command
      .add_option_function<std::string>(
          "--decimal",
          [&call](const std::string& mark) { call.decimal_mark = mark == "comma" ? ',' : '.'; },
          "The decimal mark of tables, where they leave it in doubt")
      ->check(CLI::IsMember({"point", "comma"}));
  command
      .add_option("--delimiter", call.delimiters,
                  "What separates the columns of all tables, or of one operand's: comma, "
                  "semicolon, space, tab or a mark such as |")
      ->type_name("[OPERAND=]MARK")
      ->allow_extra_args(false);
  command
      .add_option("--skip-rows", call.skip_rows,
                  "How many lines stand above the numbers in all tables, or in one operand's. No "
                  "other line is then taken for a heading")
      ->type_name("[OPERAND=]N")
      ->allow_extra_args(false);
  command.add_flag_callback(
      "--progress", [&call] { call.progress = true; },
      "Show it at once, and not only on a terminal");
  command.add_flag_callback("--no-progress", [&call] { call.progress = false; }, "Never show it");
}

void AddOperation(CLI::App& app, const Syntax& syntax, FileCall& call) {
  const Operation& operation = *syntax.operation;
  const std::string summary = syntax.help.substr(0, syntax.help.find(". "));
  CLI::App* command = app.add_subcommand(std::string(operation.name), summary);
  command->group("OPERATIONS ON FILES")->footer(kOperationFooter);
  command->preparse_callback([command, &call, &operation, help = syntax.help](size_t) {
    command->description(help);
    call.operation = &operation;
  });
  for (size_t k = 0; k < operation.operands.size(); ++k) {
    const auto& [name, role, reads_views] = operation.operands[k];
    command->add_option(std::string(name), call.files.at(k), syntax.operand_help.find(name)->second)
        ->type_name("FILE")
        ->check([](const std::string& path) { return path.empty() ? "the name is empty" : ""; })
        ->required(role != Role::kOptional);
  }
  for (const OptionSyntax& option : syntax.options) AddOption(*command, option, call);
  command->add_flag("--verify", call.verify, "Have the server check every matrix of the answer");
  AddFileFlags(*command, call);
}

std::string FirstToken(const std::string& path) {
  std::ifstream file(path);
  if (const auto tokens = ReadEntries(file); !tokens.empty()) return tokens.front();
  throw std::invalid_argument(Cat("--token-file: no token can be read from ", path));
}

int Run(const std::string& command, Arguments given) {
  const bool operation = given.call.operation != nullptr;
  if (given.timeout.empty() && (operation || command == "bench")) given.timeout = "0";
  if (given.timeout.empty()) given.timeout = command == "fault" ? "120s" : "10s";
  given.options.timeout =
      std::chrono::ceil<std::chrono::milliseconds>(ParseDuration(given.timeout));
  if (!given.token_file.empty()) given.options.token = FirstToken(given.token_file);
  const Client client(given.server, given.options);

  if (operation) return Operate(client, given.call);
  if (command == "status") return Status(client, given.json);
  if (command == "fault") return Fault(client, given.subject, given.once, given.json);
  if (command == "bench") {
    given.bench.duration = ParseDuration(given.duration);
    return Bench(client, given.bench, given.json);
  }
  if (command == "health") {
    const bool serving = client.IsServing(given.subject);
    std::cout << (serving ? "SERVING\n" : "NOT_SERVING\n");
    return serving ? 0 : kFailed;
  }
  if (command == "drain") {
    const int64_t left = client.Drain(given.subject);
    std::cout << given.subject << " takes no more work. ";
    if (left == 0) {
      std::cout << "It is free once `status` shows no pid.\n";
    } else {
      std::cout << left << " bytes (" << FormatBytes(left) << ") of device tensors found no room "
                << "on the host, and stay in its memory.\nThey serve again after `resume`. Release "
                << "them before a reset of the GPU.\n";
    }
  } else {
    client.Resume(given.subject);
    std::cout << given.subject << " is going back into service.\n";
  }
  return 0;
}

int Main(int argc, char** argv) {
  KeepFreedMemory();
  Arguments given;
  CLI::App app("Runs linear algebra on files with a linalgd server, and looks after the server.",
               "linalgctl");
  app.set_version_flag("--version", LINALGD_VERSION);
  AddConnectionFlags(app, given);
  AddCommands(app, given);
  AddBench(app, given);
  for (const Syntax& syntax : SyntaxOfOperations()) AddOperation(app, syntax, given.call);
  app.footer(kFooter);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0 && app.get_subcommands().empty() && app.remaining_size() > 0) {
      throw std::invalid_argument(
          Cat("there is no command or flag ", Excerpt(app.remaining().front()), "; see --help"));
    }
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  try {
    return Run(app.get_subcommands().front()->get_name(), given);
  } catch (const RpcError& error) {
    if (error.code() != grpc::UNAVAILABLE || !error.reason().empty()) throw;
    throw std::runtime_error(
        Cat("no server answers at ", given.server, " (see --server): ", error.what()));
  }
}

}  // namespace
}  // namespace linalgd::cli

int main(int argc, char** argv) {
  try {
    return linalgd::cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "linalgctl: out of memory\n";
    return linalgd::cli::kFailed;
  } catch (const std::exception& error) {
    std::cerr << "linalgctl: " << error.what() << '\n';
    const bool bad_input = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
    return bad_input ? linalgd::cli::kBadInput : linalgd::cli::kFailed;
  }
}
