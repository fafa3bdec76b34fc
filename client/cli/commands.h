// The commands of linalgctl. Each prints its result and returns the exit status.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "client/cli/file_call.h"
#include "linalgd/client.h"

namespace linalgd::cli {

// Exit statuses, beside 0.
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kMatrixFailed = 3;

int Operate(const Client& client, const FileCall& call);

int Status(const Client& client, bool json);

// `kind` is as on the command line, such as "illegal-address".
int Fault(const Client& client, const std::string& kind, bool once, bool json);

struct BenchOptions {
  std::string operation;
  std::vector<int64_t> shape;
  std::string dtype = "float64";
  int64_t columns = 1;
  int concurrency = 1;
  Duration duration{};
};

int Bench(const Client& client, const BenchOptions& options, bool json);

}  // namespace linalgd::cli
