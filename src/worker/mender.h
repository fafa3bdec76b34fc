// Runs a problem, and sees to the matrices whose answers miss their check: it places the blame, and
// computes them again until they pass. docs/faults.md has the steps in words.
#pragma once

#include <cstdint>
#include <functional>

#include "backend/backend.h"

namespace linalgd {

// What a job says about its checks.
struct Orders {
  Checking checking;
  bool has_guest = false;      // A client may rewrite a tensor, so other bits prove nothing.
  bool corrupt = false;        // The first run is spoilt.
  bool stays_corrupt = false;  // So are all other runs on the device, and its tests.
  bool may_lag = false;        // Another step of the job follows, and waits for both.
  bool on_host = false;        // The CPU computes, though tensors lie on the device.
  std::function<void()> on_recomputing = [] {};
  std::function<void(Blame, int64_t matrices)> on_missed = [](Blame, int64_t) {};
};

struct Report {
  bool checked_all = true;
  Indices unverified;  // Of those that were checked.
  int64_t fallbacks = 0;
  bool used_cpu = false;
};

class Mender {
 public:
  // `cpu` has the last word on a matrix. It is null if `lane` is a CPU's itself.
  Mender(Lane& lane, Lane* cpu) : lane_(lane), cpu_(cpu) {}

  // Matrices that pass at once keep their bits. Throws BackendError: the lanes' own, or one with
  // Fault::kSelfTest if the device cannot be used any more.
  // A tensor that stays on the device may have no place on the host.
  Report Run(const Problem& problem, const Buffers& given, const Orders& orders);
  // The same on `cpu`. The device only gives the operands that it has, and takes the outputs.
  Report RunOnHost(const Problem& problem, const Buffers& given, const Orders& orders);

 private:
  Indices Repeat(const Problem& problem, const Buffers& buffers, const Orders& orders,
                 const Findings& first);

  Lane& lane_;
  Lane* cpu_;
};

}  // namespace linalgd
