#include "client/cpp/parts.h"

#include <algorithm>
#include <cmath>

namespace linalgd::detail {
namespace {

constexpr int64_t kPartBytes = int64_t{4} << 20;
// Each part carries a shared operand anew. Unless the server's limits force more, that may add
// this share to the bytes that a call moves.
constexpr double kRepeatShare = 1.0 / 8;

// The entry of `along_batch` for an axis of a slot, or `otherwise` if that axis is not cut.
int64_t ForAxis(const Shape& along_batch, const Slot& slot, int axis, int64_t otherwise) {
  if (along_batch.empty() || axis >= slot.batch_axes || slot.spec.shape[axis] == 1)
    return otherwise;
  return along_batch[along_batch.size() - slot.batch_axes + axis];
}

}  // namespace

TensorSpec Part::SpecOf(const Slot& slot) const {
  TensorSpec spec = slot.spec;
  for (int axis = 0; axis < slot.batch_axes; ++axis)
    spec.shape[axis] = ForAxis(extents, slot, axis, spec.shape[axis]);
  return spec;
}

int64_t Part::StartIn(const Slot& slot) const {
  int64_t start = 0;
  for (int axis = 0; axis < std::ssize(slot.spec.shape); ++axis)
    start = (start * slot.spec.shape[axis]) + ForAxis(origin, slot, axis, 0);
  return start;
}

Size Measure(const Program& program, const Part& part) {
  Size size;
  for (const Slot& slot : program.slots) {
    const int64_t bytes = part.extents.empty() ? slot.spec.bytes() : part.SpecOf(slot).bytes();
    const bool is_info = slot.kind == Slot::kInfo;
    const bool is_view =
        slot.kind == Slot::kHandle ||
        (slot.kind == Slot::kEarlier && slot.spec.dtype == program.slots[slot.earlier].spec.dtype);
    if (slot.kind == Slot::kSent) size.sent = SumOfSizes(size.sent, bytes);
    if (slot.fetched || is_info) size.returned = SumOfSizes(size.returned, bytes);
    if (!is_view) size.memory = SumOfSizes(size.memory, Aligned(bytes));
    // The server widens a narrow operand, at most to this.
    if (slot.kind != Slot::kOutput && slot.spec.dtype > DType::kInt32) {
      const int64_t elements = std::min(bytes / SizeOf(slot.spec.dtype), int64_t{1} << 56);
      size.memory = SumOfSizes(size.memory, Aligned(elements * SizeOf(DType::kComplex128)));
    }
    if (is_info) size.matrices = SumOfSizes(size.matrices, bytes / SizeOf(DType::kInt32));
  }
  return size;
}

Parts::Parts(const Program& program, Shape batch, const v1::Limits& limits)
    : batch_(std::move(batch)), most_(Product(batch_)) {
  const int64_t count = most_;
  if (count <= 1) return;
  const int64_t budget = limits.host_memory_bytes();
  const auto first = [&](int64_t most) { return Measure(program, At(0, most)); };
  const auto parts = [&](int64_t most) { return 1.0 * count / Product(At(0, most).extents); };
  // Midway between one matrix and the budget, so that a shared operand that fills most of the
  // budget still goes with many right-hand sides at a time.
  const int64_t ceiling = (first(1).memory + budget) / 2;
  const double most_traffic = (1 + kRepeatShare) * first(count).traffic();
  for (; most_ > 1; most_ = CeilDiv(most_, 2)) {
    const Size size = first(most_);
    if (size.matrices > limits.max_matrices() || size.memory > ceiling) continue;
    if (size.traffic() <= kPartBytes && size.memory <= budget / 8) break;
    const int64_t half = CeilDiv(most_, 2);
    if (first(half).traffic() * parts(half) > most_traffic) break;
  }
  // Half of the budget is left to other callers.
  const int64_t fitting = std::min(budget / 2 / first(most_).memory, limits.max_calls());
  useful_lanes_ = std::clamp<int64_t>(fitting, 1, std::ceil(parts(most_)));
}

Part Parts::At(int64_t begin, int64_t most) const {
  Part part{Unravel(begin, batch_), batch_};
  // It has one index on the first axes, a range on the next, and all of those after that.
  int64_t stride = Product(batch_);
  for (size_t axis = 0; axis < batch_.size(); ++axis) {
    stride /= batch_[axis];
    const bool has_range = stride <= most && begin % stride == 0;
    part.extents[axis] = has_range ? std::min(most / stride, batch_[axis] - part.origin[axis]) : 1;
    if (has_range) break;
  }
  return part;
}

std::optional<Part> Parts::Next() {
  if (!next_) return std::nullopt;
  Part part = is_cut() ? At(*next_, most_) : Part();
  *next_ += Product(part.extents);
  if (!is_cut() || next_ == Product(batch_)) next_.reset();
  return part;
}

}  // namespace linalgd::detail
