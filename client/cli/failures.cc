#include "client/cli/failures.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <map>

#include "base/text.h"

namespace linalgd::cli {
namespace {

constexpr int64_t kMostListed = 20;

// In the order of Cause.
constexpr auto kCauseTexts = std::to_array<std::string_view>(
    {"ok", "singular", "not positive definite", "no convergence", "not finite: it holds NaN or Inf",
     "invalid pivots: pivot i, counted from 1, must lie in i..n",
     "overflow: the answer is too large for its type"});
static_assert(kCauseTexts.size() == kCauseNames.size());

std::string_view TextOf(Cause cause) { return kCauseTexts.at(static_cast<size_t>(cause)); }

}  // namespace

void ReportFailures(const Plan& plan, std::span<const int32_t> info) {
  const auto describe = [&](int32_t code) {
    return Cat(TextOf(plan.CauseOf(code)), " (info ", code, ")\n");
  };
  if (plan.batch_shape.empty()) {
    std::cerr << "linalgctl: the matrix failed: " << describe(info.front());
    return;
  }
  std::cerr << "linalgctl: " << std::ssize(info) - std::ranges::count(info, 0) << " of "
            << info.size() << " matrices failed:\n";
  int64_t listed = 0;
  std::map<Cause, int64_t> others;
  for (int64_t k = 0; k < std::ssize(info); ++k) {
    if (info[k] == 0) continue;
    if (listed++ < kMostListed) {
      std::cerr << "  [" << Join(Unravel(k, plan.batch_shape), ", ") << "] " << describe(info[k]);
    } else {
      ++others[plan.CauseOf(info[k])];
    }
  }
  for (const auto& [cause, count] : others) {
    std::cerr << "  and " << count << " more: " << TextOf(cause) << '\n';
  }
  if (!others.empty()) std::cerr << "  -o info=FILE.npy saves the info of every matrix\n";
}

}  // namespace linalgd::cli
