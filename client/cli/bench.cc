#include <algorithm>
#include <array>
#include <iomanip>
#include <iostream>
#include <set>

#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/workload.h"

namespace linalgd::cli {
namespace {

constexpr std::array kStages = {"admit", "receive", "queue", "compute"};
constexpr std::array<std::pair<const char*, double>, 4> kPercentiles = {
    {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"max", 1}}};

struct Tally {
  std::vector<double> latencies;
  std::array<double, kStages.size()> stages{};  // Sums.
  std::set<std::string> devices;
  int attempts = 0;
  Time end;
  Time start;

  void Add(const Tally& other) {
    latencies.insert(latencies.end(), other.latencies.begin(), other.latencies.end());
    std::ranges::transform(stages, other.stages, stages.begin(), std::plus<>());
    devices.insert(other.devices.begin(), other.devices.end());
    attempts = std::max(attempts, other.attempts);
    end = std::max(end, other.end);
  }
};

// Calls that start before `from` warm up connections and the server's memory.
Tally Caller(const Client& client, const Request& request, const Result& first, Time from,
             Time until) {
  Tally tally;
  for (Time start = Now(); start < until || tally.latencies.empty(); start = Now()) {
    const Result result = client.Run(request);
    const Time end = Now();
    CheckAgreement(request, first, result);
    if (start < from) continue;
    const v1::Execution& e = result.execution;
    tally.Add({{ToSeconds(end - start)},
               {e.admit_seconds(), e.receive_seconds(), e.queue_seconds(), e.compute_seconds()},
               {e.devices().begin(), e.devices().end()},
               e.attempts(),
               end});
    if (tally.latencies.size() == 1) tally.start = start;
  }
  return tally;
}

void Print(const Tally& tally, double rate, int64_t bytes, bool json) {
  const auto calls = static_cast<double>(tally.latencies.size());
  const auto item = [&](const char* name, double seconds) {
    return json ? Cat(Quote(name), ": ", seconds)
                : Cat(name, ' ', std::setprecision(4), seconds * 1e3);
  };
  std::vector<std::string> latencies;
  for (const auto& [name, share] : kPercentiles) {
    latencies.push_back(item(name, tally.latencies[static_cast<size_t>(share * (calls - 1))]));
  }
  std::vector<std::string> stages;
  for (size_t k = 0; k < kStages.size(); ++k)
    stages.push_back(item(kStages.at(k), tally.stages.at(k) / calls));
  std::vector<std::string> devices;
  for (const std::string& device : tally.devices) devices.push_back(json ? Quote(device) : device);

  if (json) {
    std::cout << R"({"calls": )" << tally.latencies.size() << R"(, "seconds": )" << calls / rate
              << R"(, "calls_per_second": )" << rate << R"(, "bytes_per_call": )" << bytes
              << R"(, "bytes_per_second": )" << rate * bytes << R"(, "latency_seconds": {)"
              << Join(latencies, ", ") << R"(}, "stage_seconds": {)" << Join(stages, ", ")
              << R"(}, "devices": [)" << Join(devices, ", ") << R"(], "attempts": )"
              << tally.attempts << "}\n";
    return;
  }
  std::cout << tally.latencies.size() << " calls of " << FormatBytes(bytes) << " on "
            << Join(devices, ", ") << "\nthroughput:           " << std::fixed
            << std::setprecision(1) << rate << " calls/s, " << std::setprecision(3)
            << rate * bytes / 1e9 << " GB/s"
            << "\nlatency, ms:          " << Join(latencies, ", ")
            << "\nserver's stages, ms:  " << Join(stages, ", ") << " (the mean of a part)\n";
}

}  // namespace

int Bench(const Client& client, const BenchOptions& options, bool json) {
  const Request request =
      MakeWorkload(options.operation, options.shape, options.dtype, options.columns);
  const Result first = client.Run(request);
  CheckResidual(request, first);
  int64_t bytes = 0;
  for (const auto& [name, tensor] : request.operands) bytes += std::ssize(tensor.bytes());
  for (const auto& [name, tensor] : first.outputs) bytes += std::ssize(tensor.bytes());

  const Time from = Now() + (options.duration / 5);
  std::vector<std::future<Tally>> callers;
  while (std::ssize(callers) < options.concurrency) {
    callers.push_back(std::async(std::launch::async, Caller, std::cref(client), std::cref(request),
                                 std::cref(first), from, from + options.duration));
  }
  Tally all;
  double rate = 0;
  for (std::future<Tally>& caller : callers) {
    const Tally one = caller.get();
    rate += static_cast<double>(one.latencies.size()) / ToSeconds(one.end - one.start);
    all.Add(one);
  }
  std::ranges::sort(all.latencies);
  Print(all, rate, bytes, json);
  return 0;
}

}  // namespace linalgd::cli
