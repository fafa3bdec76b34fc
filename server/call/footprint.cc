#include "server/call/footprint.h"

#include <algorithm>

#include "core/text.h"
#include "wire/reply.h"

namespace linalgd {
namespace {

constexpr int64_t kLargestUncountedValues = int64_t{16} << 10;

// A smaller resident tensor costs less to send to the device again than to keep track of there.
constexpr int64_t kLargestUnmirrored = int64_t{64} << 10;

}  // namespace

Use UseOf(const wire::Value& value) {
  return value.source == wire::Source::kComputed ? Use::kOutput : Use::kInput;
}

Layout LayoutOf(const wire::Request& request) {
  Layout layout;
  for (const wire::Value& value : request.values) {
    const bool elsewhere =
        value.shared || value.kept || value.heir_of >= 0 || value.source == wire::Source::kHandle;
    layout.Add(UseOf(value), elsewhere ? 0 : value.bytes);
  }
  // A reply in `values` is built on the heap, and then copied once more for the wire.
  const int64_t values = request.reply_in_values ? wire::OutputBytes(request, true) : 0;
  if (values > kLargestUncountedValues) layout.AddSpare(2 * std::min(values, int64_t{1} << 60));
  return layout;
}

int64_t KeptBytes(const wire::Request& request) {
  int64_t total = 0;
  for (const wire::Value& value : request.values) {
    if (value.kept) total = SumOfSizes(total, Aligned(value.bytes));
  }
  return total;
}

std::shared_ptr<Mirror> MirrorFor(const wire::Value& value) {
  const bool computed = value.source == wire::Source::kComputed;
  const bool stays = value.is_intermediate();
  const bool read_again = value.kept || value.readers > (computed ? 0 : 1);
  if (value.bytes == 0 || !(stays || (read_again && value.bytes > kLargestUnmirrored)))
    return nullptr;
  return std::make_shared<Mirror>(value.bytes, stays);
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
