#include "server/call/footprint.h"

#include <algorithm>

#include "core/text.h"
#include "wire/reply.h"

namespace linalgd {
namespace {

constexpr int64_t kLargestUncountedValues = int64_t{16} << 10;

// A smaller resident tensor costs less to send to the device again than to keep track of there.
constexpr int64_t kLargestUnmirrored = int64_t{64} << 10;

// Upper bounds, with the scheduler's copy and the reply's.
constexpr int64_t kBytesOfAComputation = int64_t{6} << 10;
constexpr int64_t kBytesOfAValue = 512;
constexpr int64_t kLargestUncountedPlan = int64_t{32} << 10;

// Null unless a copy on the device is worth keeping.
std::shared_ptr<Mirror> MirrorFor(const wire::Value& value) {
  const bool computed = value.source == wire::Source::kComputed;
  const bool stays = value.is_intermediate();
  const bool read_again = value.kept || value.readers > (computed ? 0 : 1);
  if (value.bytes == 0 || !(stays || (read_again && value.bytes > kLargestUnmirrored)))
    return nullptr;
  return std::make_shared<Mirror>(value.bytes, stays);
}

}  // namespace

Footprint::Footprint(const wire::Request& request) {
  for (const wire::Value& value : request.values) {
    const Use use = value.source == wire::Source::kComputed ? Use::kOutput : Use::kInput;
    const bool elsewhere =
        value.shared || value.kept || value.heir_of >= 0 || value.source == wire::Source::kHandle;
    layout.Add(use, elsewhere ? 0 : value.bytes);
    if (value.kept && value.bytes > 0) need.kept.push_back({use, Aligned(value.bytes)});
  }
  need.input_bytes = layout.input_bytes();
  need.output_bytes = layout.output_bytes();
  // A reply in `values` is built on the heap, and then copied once more for the wire.
  const int64_t values = request.reply_in_values ? wire::OutputBytes(request, true) : 0;
  if (values > kLargestUncountedValues) need.heap_bytes = 2 * std::min(values, int64_t{1} << 60);
}

void Footprint::Place(const wire::Request& request, const Reservation& reservation,
                      std::vector<Placement>& places) const {
  std::vector<Placement> own = layout.Place(reservation);
  auto kept = reservation.kept.begin();
  for (size_t index = 0; index < places.size(); ++index) {
    const wire::Value& value = request.values[index];
    if (own[index].region) places[index] = std::move(own[index]);
    if (value.kept && value.bytes > 0) places[index].region = *kept++;
    if (value.source != wire::Source::kHandle) places[index].mirror = MirrorFor(value);
    if (value.heir_of >= 0) places[index] = places[value.heir_of];
  }
}

int64_t PlanBytes(const wire::Request& request) {
  const int64_t bytes = (std::max(std::ssize(request.computations), std::ssize(request.steps)) *
                         kBytesOfAComputation) +
                        (std::ssize(request.values) * kBytesOfAValue);
  return bytes > kLargestUncountedPlan ? bytes : 0;
}

std::string LargestTensor(const wire::Request& request) {
  const auto largest = std::ranges::max_element(request.values, {}, [](const wire::Value& value) {
    return value.source == wire::Source::kHandle ? 0 : value.bytes;
  });
  std::string text = Cat('`', largest->name, '`');
  for (const auto& [plan, values] : request.computations) {
    const auto* tensor = std::ranges::find(values, largest - request.values.begin());
    if (tensor != values.end())
      return text + " of shape " + ToString(plan.tensors.at(tensor - values.begin()).shape);
  }
  return text;
}

}  // namespace linalgd
