#include <algorithm>
#include <iomanip>
#include <iostream>
#include <vector>

#include "base/text.h"
#include "client/cli/commands.h"

namespace linalgd::cli {
namespace {

std::string StateName(v1::WorkerState state) {
  const std::string name = v1::WorkerState_Name(state);
  return name.empty() ? "unknown" : Lowercase(name.substr(name.rfind('_') + 1));
}

void PrintJson(const v1::GetStatusResponse& status) {
  std::vector<std::string> workers;
  for (const v1::WorkerStatus& w : status.workers()) {
    workers.push_back(Cat(R"({"device": )", Quote(w.device()), R"(, "worker": )", w.worker(),
                          R"(, "state": )", Quote(StateName(w.state())), R"(, "pid": )", w.pid(),
                          R"(, "restarts": )", w.restarts(), R"(, "uuid": )", Quote(w.uuid()),
                          R"(, "model": )", Quote(w.model()), R"(, "standby_pid": )",
                          w.standby_pid(), R"(, "last_error": )", Quote(w.last_error()),
                          R"(, "next_retry_seconds": )",
                          w.has_next_retry_seconds() ? Cat(w.next_retry_seconds()) : "null",
                          R"(, "device_tensor_bytes": )", w.device_tensor_bytes(), '}'));
  }
  std::cout << R"({"workers": [)" << Join(workers, ", ") << R"(], "serving": )" << std::boolalpha
            << status.serving() << R"(, "queued_calls": )" << status.queued_calls()
            << R"(, "rescue_pid": )" << status.rescue_pid() << "}\n";
}

void PrintTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size() + 2);
  }
  widths.back() = 0;
  for (const auto& row : rows) {
    for (size_t k = 0; k < row.size(); ++k) {
      std::cout << std::left << std::setw(static_cast<int>(widths[k])) << row[k];
    }
    std::cout << '\n';
  }
}

void PrintText(const v1::GetStatusResponse& status) {
  const auto pid = [](int number) { return number == 0 ? "-" : Cat(number); };
  std::vector<std::vector<std::string>> rows = {
      {"WORKER", "DEVICE", "STATE", "PID", "STANDBY", "RESTARTS", "UUID", "MODEL"}};
  for (const v1::WorkerStatus& w : status.workers()) {
    rows.push_back({Cat(w.worker()), w.device(), StateName(w.state()), pid(w.pid()),
                    pid(w.standby_pid()), Cat(w.restarts()), w.uuid().empty() ? "-" : w.uuid(),
                    w.model()});
  }
  PrintTable(rows);
  for (const v1::WorkerStatus& w : status.workers()) {
    if (!w.last_error().empty()) {
      std::cout << "worker " << w.worker() << ": last error: " << w.last_error() << '\n';
    }
    if (w.device_tensor_bytes() > 0) {
      std::cout << "worker " << w.worker() << ": device tensors hold "
                << FormatBytes(w.device_tensor_bytes()) << '\n';
    }
    if (w.has_next_retry_seconds()) {
      std::cout << "worker " << w.worker() << ": next retry in " << std::fixed
                << std::setprecision(1) << w.next_retry_seconds() << " s\n";
    }
  }
  std::cout << (status.serving() ? "SERVING" : "NOT_SERVING") << ", " << status.queued_calls()
            << " calls queued\n";
}

}  // namespace

int Status(const Client& client, bool json) {
  (json ? PrintJson : PrintText)(client.Status());
  return 0;
}

}  // namespace linalgd::cli
