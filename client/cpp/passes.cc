#include "client/cpp/passes.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace linalgd::detail {
namespace {

// Below this a lone operation stays one, since the server can then merge it with other calls.
constexpr int64_t kLeastBytesForAPipeline = int64_t{64} << 10;

// Leaves 1 as the `batch_axes` of the slots that lie along the leading axis, and 0 for the others.
bool KeepsLeadingAxis(Program& program, int64_t length) {
  std::vector<int> ranks(program.steps.size());
  for (const Slot& slot : program.slots)
    ranks[slot.step] = std::max(ranks[slot.step], slot.batch_axes);
  std::vector<bool> is_read(program.slots.size());
  for (Slot& slot : program.slots) {
    const bool along =
        slot.batch_axes > 0 && slot.batch_axes == ranks[slot.step] && slot.spec.shape[0] == length;
    slot.batch_axes = along ? 1 : 0;
    if (slot.kind == (along ? Slot::kHandle : Slot::kOutput)) return false;
    if (slot.kind != Slot::kEarlier) continue;
    // An upload is cut as its first reader wants it, and its other readers must agree.
    Slot& source = program.slots[slot.earlier];
    if (source.kind == Slot::kSent && !is_read[slot.earlier] && along)
      source.batch_axes = !source.spec.shape.empty() && source.spec.shape[0] == length ? 1 : 0;
    is_read[slot.earlier] = true;
    if (source.batch_axes != slot.batch_axes) return false;
  }
  return std::ranges::none_of(program.slots,
                              [](auto& slot) { return slot.fetched && slot.batch_axes == 0; });
}

}  // namespace

Shape FindBatch(Program& program) {
  std::vector<Slot>& slots = program.slots;
  const auto output = std::ranges::find(slots, Slot::kOutput, &Slot::kind);
  if (output != slots.end() && output->batch_axes > 0 && std::ranges::none_of(slots, &Slot::kept)) {
    const Shape& shape = output->spec.shape;
    if (program.steps.size() == 1 && std::ranges::count(slots, Slot::kHandle, &Slot::kind) == 0)
      return {shape.begin(), shape.begin() + output->batch_axes};
    if (KeepsLeadingAxis(program, shape[0])) return {shape[0]};
  }
  for (Slot& slot : slots) slot.batch_axes = 0;
  return {};
}

void SendRepeatsOnce(Call& call, int64_t max_steps) {
  Program& program = call.program;
  const int64_t least_bytes = program.is_pipeline ? 1 : kLeastBytesForAPipeline;
  // Operands are the same if they have the same elements, promoted and cut in the same way.
  std::map<std::tuple<const void*, v1::DType, DType, int64_t, Shape>, std::vector<int>> uses;
  for (int index = 0; index < std::ssize(program.slots); ++index) {
    const Slot& slot = program.slots[index];
    if (slot.kind != Slot::kSent || slot.spec.bytes() < least_bytes) continue;
    if (program.steps[slot.step].has_upload()) continue;
    const Tensor& tensor = call.bindings[index];
    const Shape batch(slot.spec.shape.begin(), slot.spec.shape.begin() + slot.batch_axes);
    uses[{tensor.bytes().data(), tensor.dtype(), slot.spec.dtype, slot.spec.bytes(), batch}]
        .push_back(index);
  }
  std::vector<std::vector<int>> repeats;
  for (auto& [tensor, slots] : uses) {
    if (slots.size() > 1) repeats.push_back(std::move(slots));
  }
  std::ranges::sort(repeats);  // By first use, so that the program does not depend on addresses.
  const int added = std::min<int64_t>(std::ssize(repeats), max_steps - std::ssize(program.steps));
  if (added <= 0) return;

  for (Slot& slot : program.slots) {
    slot.step += added;
    if (slot.kind == Slot::kEarlier) slot.earlier += added;
  }
  program.steps.insert(program.steps.begin(), added, {});
  program.slots.insert(program.slots.begin(), added, {});
  call.bindings.insert(call.bindings.begin(), added, {});
  for (int step = 0; step < added; ++step) {
    const Slot& first = program.slots[added + repeats[step][0]];
    program.steps[step].mutable_upload();
    program.slots[step] = {Slot::kSent, step, "a", first.spec, first.batch_axes};
    call.bindings[step] = call.bindings[added + repeats[step][0]];
    for (const int use : repeats[step]) {
      program.slots[added + use].kind = Slot::kEarlier;
      program.slots[added + use].earlier = step;
    }
  }
  program.added_steps = added;
  program.is_pipeline = true;
}

}  // namespace linalgd::detail
