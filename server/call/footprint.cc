#include "server/call/footprint.h"

#include <algorithm>

#include "base/text.h"
#include "wire/reply.h"

namespace linalgd {
namespace {

constexpr int64_t kLargestUncountedValues = int64_t{16} << 10;

// A smaller resident tensor costs less to send to the device again than to keep track of there.
constexpr int64_t kLargestUnmirrored = int64_t{64} << 10;

constexpr int64_t kLargestUncountedPlan = int64_t{32} << 10;

// Null unless a copy on the device is worth keeping.
std::shared_ptr<Mirror> MirrorFor(const wire::Value& value) {
  const bool computed = value.origin == wire::Origin::kComputed;
  const bool stays = value.is_intermediate();
  const bool read_again = value.kept || value.readers > (computed ? 0 : 1);
  if (value.bytes == 0 || !(stays || (read_again && value.bytes > kLargestUnmirrored)))
    return nullptr;
  return std::make_shared<Mirror>(value.bytes, stays);
}

}  // namespace

Footprint::Footprint(const wire::Request& request, std::span<const Placement> places,
                     const Staging& staging) {
  for (size_t index = 0; index < request.bindings.size(); ++index) {
    const wire::Value& value = request.program->values[index];
    const bool is_placed = places[index].region != nullptr;
    // A transfer writes the twin of an operand that comes in a buffer and goes back in a message.
    const bool is_filled =
        is_placed ? request.bindings[index].source == wire::Source::kShared : staging.Fills(index);
    const bool only_read = value.origin == wire::Origin::kCaller && !is_filled;
    const Use use = only_read ? Use::kInput : Use::kOutput;
    const bool elsewhere = is_placed || value.kept || value.heir_of >= 0;
    layout.Add(use, elsewhere && !staging.HasTwin(index) ? 0 : value.bytes);
    if (value.kept && value.bytes > 0 && !is_placed)
      need.kept.push_back({use, Aligned(value.bytes)});
  }
  need.input_bytes = layout.input_bytes();
  need.output_bytes = layout.output_bytes();
  // A reply in `values` is built on the heap, and then copied once more for the wire.
  const int64_t values = request.reply_in_values ? wire::OutputBytes(request, true) : 0;
  if (values > kLargestUncountedValues) need.heap_bytes = 2 * std::min(values, int64_t{1} << 60);
}

void Footprint::Place(const wire::Request& request, const Reservation& reservation,
                      std::vector<Placement>& places, Staging& staging) const {
  std::vector<Placement> own = layout.Place(reservation);
  auto kept = reservation.kept.begin();
  for (size_t index = 0; index < places.size(); ++index) {
    const wire::Value& value = request.program->values[index];
    if (places[index].on_device()) {
      if (own[index].region) staging.TwinOf(index) = std::move(own[index]);
      continue;
    }
    if (own[index].region) places[index] = std::move(own[index]);
    if (value.kept && value.bytes > 0) places[index].region = *kept++;
    if (value.origin != wire::Origin::kHandle) places[index].mirror = MirrorFor(value);
    if (value.heir_of >= 0) places[index] = places[value.heir_of];
  }
}

int64_t PlanBytes(const wire::Program& program) {
  const int64_t bytes = program.heap_bytes();
  return bytes > kLargestUncountedPlan ? bytes : 0;
}

std::string LargestTensor(const wire::Program& program) {
  const auto largest = std::ranges::max_element(program.values, {}, [](const wire::Value& value) {
    return value.origin == wire::Origin::kHandle ? 0 : value.bytes;
  });
  std::string text = Cat('`', largest->name, '`');
  for (const auto& [plan, values, step] : program.computations) {
    const auto* tensor = std::ranges::find(values, largest - program.values.begin());
    if (tensor != values.end())
      return text + " of shape " + ToString(plan.tensors.at(tensor - values.begin()).shape);
  }
  return text;
}

}  // namespace linalgd
