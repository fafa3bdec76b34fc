// Gathers and scatters. An index is checked each time that it is read, since it may lie in a buffer
// that its owner is still writing.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/backend.h"
#include "backend/routines/array/map.h"
#include "base/text.h"

namespace linalgd::arrays {

// Raises `*most` to `value`, whatever other threads do.
LINALGD_HD inline void RaiseTo(int64_t* most, int64_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<long long*>(most), static_cast<long long>(value));
#else
  *most = std::max(*most, value);
#endif
}

// The loops of a step with indices. Their tensors are the indexed one, the indices, and the one
// that the elements go to or come from.
class Indexing {
 public:
  template <class Device>
  Indexing(Device& device, const ArrayTask& task, const Strides& indexed, const Strides& other)
      : walk_(Walk<3>::Of(task.work, {indexed, task.work.operands[1], other})),
        indices_(task.operands[1]),
        count_(walk_.count()),
        length_(task.work.lengths[0]),
        step_(task.work.index_step),
        after_first_bad_(NewScratch<int64_t>(device, 1)) {
    const int64_t none = 0;
    device.Upload(after_first_bad_, &none, sizeof none);
  }

  int64_t count() const { return count_; }

  // visit(the place in the indexed tensor, that in the other), unless the index is out of range.
  template <class Visit>
  LINALGD_HD void Follow(int64_t entry, Visit visit) const {
    const auto places = walk_[entry];
    auto index = indices_.Get<int64_t>(places[1]);
    if (index < 0 && indices_.dtype != DType::kUint64) index += length_;
    if (index < 0 || index >= length_) return RaiseTo(after_first_bad_, count_ - entry);
    visit(places[0] + (index * step_), places[2]);
  }

  // Waits for the device, and names the first index that was out of range.
  template <class Device>
  void Conclude(Device& device) const {
    int64_t after = 0;
    device.Download(&after, after_first_bad_, sizeof after);
    if (after == 0) return;
    const int64_t place = walk_[count_ - after][1];
    const std::string index = VisitPlain(indices_.dtype, [&]<class Index>(Index value) {
      device.Download(&value, indices_.As<Index>() + place, sizeof value);
      return Cat(+value);
    });
    throw BackendError(Trouble::kBadIndex,
                       Cat("the index ", index, " is out of range for an axis of length ", length_,
                           " (it is element ", place, " of `indices`)"));
  }

 private:
  Walk<3> walk_;
  Elements indices_;
  int64_t count_;
  int64_t length_;
  int64_t step_;
  int64_t* after_first_bad_;  // The entries from that one on, or 0.
};

template <class Device>
void Take(Device& device, const ArrayTask& task) {
  const Indexing indexing(device, task, task.work.operands[0], task.work.result);
  const Elements operand = task.operands[0];
  const Elements result = task.result;
  device.ForEachIndex(indexing.count(), [=] LINALGD_HD(int64_t entry) {
    indexing.Follow(entry, [&](int64_t from, int64_t to) { result.Take(to, operand, from); });
  });
  indexing.Conclude(device);
}

// Has the last of the entries that name an element claim it. One thread needs no claims, since it
// writes in order.
template <class Device>
const int64_t* Claim(Device& device, const Indexing& indexing, int64_t elements) {
  if (Device::kThreads == 1) return nullptr;
  auto* claims = NewScratch<int64_t>(device, elements);
  device.ForEachIndex(indexing.count(), [=] LINALGD_HD(int64_t entry) {
    indexing.Follow(entry, [&](int64_t to, int64_t) { claims[to] = 0; });
  });
  device.ForEachIndex(indexing.count(), [=] LINALGD_HD(int64_t entry) {
    indexing.Follow(entry, [&](int64_t to, int64_t) { RaiseTo(claims + to, entry); });
  });
  return claims;
}

template <class Device>
void Put(Device& device, const ArrayTask& task) {
  const Indexing indexing(device, task, task.work.result, task.work.operands[2]);
  const Elements values = task.operands[2];
  const Elements result = task.result;
  CopyFirstOperand(device, task);
  const int64_t* claims = Claim(device, indexing, task.result_count);
  const bool as_integer =
      !IsFloating(values.dtype) && !(values.dtype == DType::kUint64 && IsFloating(result.dtype));
  device.ForEachIndex(indexing.count(), [=] LINALGD_HD(int64_t entry) {
    indexing.Follow(entry, [&](int64_t to, int64_t from) {
      if (claims != nullptr && claims[to] != entry) return;
      as_integer ? result.Set(to, values.Get<int64_t>(from))
                 : result.Set(to, values.Get<Complex<double>>(from));
    });
  });
  indexing.Conclude(device);
}

}  // namespace linalgd::arrays
