#include "worker/mender.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <new>
#include <span>

#include "core/mix.h"
#include "worker/host_tensors.h"
#include "worker/self_test.h"

namespace linalgd {
namespace {

Indices Union(const Indices& first, const Indices& second) {
  Indices both;
  std::ranges::set_union(first, second, std::back_inserter(both));
  return both;
}

// The bytes of a tensor that serve matrix b of the batch.
std::span<std::byte> MatrixOf(const Problem& problem, const Buffers& buffers, int tensor,
                              int64_t b) {
  if (const Mix* mix = buffers.mix) {
    return {buffers.tensors.at(tensor) + mix->StartOf(b).at(tensor),
            static_cast<size_t>(mix->ShapeOf(b).at(tensor).bytes())};
  }
  return {buffers.tensors.at(tensor) + Slice(problem, b, 1).offsets.at(tensor),
          static_cast<size_t>(problem.kind.matrices.at(tensor).bytes())};
}

std::span<std::byte> WholeOf(const Problem& problem, const Buffers& buffers, int tensor) {
  return {buffers.tensors.at(tensor), static_cast<size_t>(problem.BytesOf(tensor))};
}

// Brings those of the tensors before `end` to the host that only the device has.
void FetchStaying(Lane& lane, const Problem& problem, const Buffers& buffers, int end) {
  for (int tensor = 0; tensor < end; ++tensor) {
    if (buffers.stays.at(tensor)) {
      lane.Fetch(WholeOf(problem, buffers, tensor), buffers.on_device.at(tensor));
    }
  }
}

// Gives the device the host's outputs, where it has a place for them.
void FillOutputs(Lane& lane, const Problem& problem, const Buffers& buffers) {
  for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) {
    if (std::byte* copy = buffers.on_device.at(tensor)) {
      lane.Fill(copy, WholeOf(problem, buffers, tensor));
    }
  }
}

// As RunAlone(), for some matrices that have one shape.
Indices RunAlike(Lane& lane, const Problem& problem, const Buffers& buffers, const Indices& chosen,
                 const Attempt& attempt) {
  Problem piece{problem.kind, Batch::Dense(std::ssize(chosen))};
  if (buffers.mix != nullptr) piece.kind.matrices = buffers.mix->ShapeOf(chosen[0]);
  const HostTensors own(piece);
  const auto move = [&](int tensor) {
    for (int64_t k = 0; k < std::ssize(chosen); ++k) {
      const auto in_whole = MatrixOf(problem, buffers, tensor, chosen[k]);
      const auto in_part = MatrixOf(piece, own.buffers(), tensor, k);
      std::ranges::copy(tensor < kFirstOutput ? in_whole : in_part,
                        (tensor < kFirstOutput ? in_part : in_whole).begin());
    }
  };
  for (int tensor = 0; tensor < kFirstOutput; ++tensor) move(tensor);
  const Findings findings = lane.Run(piece, own.buffers(), attempt);
  for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) move(tensor);
  if (attempt.checking.coverage != Coverage::kNone && !findings.checked_all) return chosen;
  Indices open = Union(findings.missed, findings.unsolved);
  for (int64_t& b : open) b = chosen[b];
  return open;
}

// Runs the `chosen` matrices as a batch of their own, or one for each shape, and overwrites their
// outputs. Returns those that have not passed, or are unsolved.
Indices RunAlone(Lane& lane, const Problem& problem, const Buffers& buffers, const Indices& chosen,
                 const Attempt& attempt) {
  std::map<int, Indices> by_shape;
  for (const int64_t b : chosen)
    by_shape[buffers.mix != nullptr ? buffers.mix->items()[b] : 0].push_back(b);
  Indices open;
  for (const auto& [shape, alike] : by_shape)
    open = Union(open, RunAlike(lane, problem, buffers, alike, attempt));
  return open;
}

}  // namespace

Report Mender::Run(const Problem& problem, const Buffers& given, const Orders& orders) try {
  Findings first =
      lane_.Run(problem, given, {orders.checking, false, orders.corrupt, orders.may_lag});
  Report report{first.checked_all, std::move(first.uncheckable), first.fallbacks};
  if (first.missed.empty() && first.unsolved.empty()) return report;

  orders.on_recomputing();
  const HostTensors whole(problem, given);
  const Buffers& buffers = whole.buffers();
  FetchStaying(lane_, problem, buffers, kTensors);
  Indices open = first.missed.empty() ? Indices() : Repeat(problem, buffers, orders, first);
  if (cpu_ != nullptr) {
    Checking all = orders.checking;
    if (all.coverage != Coverage::kNone) all.coverage = Coverage::kAll;
    open = Union(RunAlone(lane_, problem, buffers, open, {all, true}), first.unsolved);
    report.used_cpu = !open.empty();
    open = RunAlone(*cpu_, problem, buffers, open, {all});
  }
  report.unverified = Union(report.unverified, open);
  FillOutputs(lane_, problem, buffers);
  return report;
} catch (const std::bad_alloc&) {
  throw BackendError(Trouble::kOutOfMemory, "the worker is out of host memory");
}

Report Mender::RunOnHost(const Problem& problem, const Buffers& given, const Orders& orders) try {
  if (cpu_ == nullptr) return Run(problem, given, orders);
  const HostTensors whole(problem, given);
  FetchStaying(lane_, problem, whole.buffers(), kFirstOutput);
  Report report = Mender(*cpu_, nullptr)
                      .Run(problem, {.tensors = whole.buffers().tensors, .mix = given.mix}, orders);
  FillOutputs(lane_, problem, whole.buffers());
  report.used_cpu = true;
  return report;
} catch (const std::bad_alloc&) {
  throw BackendError(Trouble::kOutOfMemory, "the worker is out of host memory");
}

// Runs the whole batch again with the same probe, since a library may be wrong in a batch and right
// alone. Places the blame, takes the answers that now pass, and returns the other matrices.
Indices Mender::Repeat(const Problem& problem, const Buffers& buffers, const Orders& orders,
                       const Findings& first) {
  const Attempt attempt{orders.checking, false, orders.stays_corrupt};
  Indices open;
  bool changed = false;
  {
    const HostTensors again(problem, kFirstOutput, buffers);
    const Findings second = lane_.Run(problem, again.buffers(), attempt);
    const Indices bad = Union(second.missed, second.unsolved);
    for (const int64_t b : first.missed) {
      const bool passes =
          (second.checked_all || !first.checked_all) && !std::ranges::binary_search(bad, b);
      if (!passes) open.push_back(b);
      for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) {
        const auto before = MatrixOf(problem, buffers, tensor, b);
        const auto now = MatrixOf(problem, again.buffers(), tensor, b);
        changed |= !std::ranges::equal(before, now);
        if (passes) std::ranges::copy(now, before.begin());
      }
    }
    changed &= first.repeatable && second.repeatable && !orders.has_guest;
  }

  const bool path_works = PassesOnEasyMatrices(lane_, problem, attempt, buffers.mix);
  orders.on_missed(changed || !path_works ? Blame::kDevice : Blame::kMethod,
                   std::ssize(first.missed));
  if (!path_works) SelfTest(lane_, Thoroughness::kLight, orders.stays_corrupt);
  return open;
}

}  // namespace linalgd
