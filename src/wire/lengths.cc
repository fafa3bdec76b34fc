#include "wire/lengths.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/mix.h"
#include "core/shape.h"
#include "wire/request.h"

namespace linalgd::wire {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// A list whose items each add to the framing that a message may have. The names of outputs have
// room of their own, since they may come before their steps.
struct LongList {
  std::string_view name;
  int most_items;
  int64_t framing_of_an_item;
};
constexpr auto kLongLists = std::to_array<LongList>({{"steps", kMostSteps, 512},
                                                     {"operands", kMaxOperands * kMostSteps, 128},
                                                     {"calls", kMostCallsInAMessage, 256},
                                                     {"fetch", kMaxOutputs * kMostSteps, 24},
                                                     {"outputs", kMaxOutputs * kMostSteps, 24}});

// The `rows` and `columns` of all items of mixed sizes, and how many take a step's memory.
constexpr int64_t kMostSizes = kMostMixedItems * kMaxOperands * 2;
constexpr int64_t kSizesOfAStep = 64;

struct Count {
  int64_t framing = 0;
  int64_t sizes = 0;
  std::array<int, kLongLists.size()> items{};
};

void CountItem(std::string_view field, const std::string& path, Count& count) {
  const auto* list = std::ranges::find(kLongLists, field, &LongList::name);
  if (list == kLongLists.end()) return;
  if (field == "steps" && path.find("`steps`") != std::string::npos)
    Reject(path, "a step cannot be a pipeline");
  if (++count.items.at(list - kLongLists.begin()) > list->most_items) {
    Reject(path, "it has more than ", list->most_items, " `", field, '`');
  }
  count.framing -= list->framing_of_an_item;
}

// Returns false at malformed bytes, where the parser stops too.
// NOLINTNEXTLINE(misc-no-recursion): a pipeline within a pipeline is refused.
bool Scan(const Descriptor& type, const std::string& path, CodedInputStream& input, Count& count) {
  int64_t& framing = count.framing;
  for (uint32_t tag = input.ReadTag(); tag != 0; tag = input.ReadTag()) {
    const FieldDescriptor* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    if (field == nullptr) {
      Fail(Reason::kUnknownField, path, type.name(), " has the unknown field number ",
           WireFormatLite::GetTagFieldNumber(tag), "; the server may be older than the client");
    }
    const auto wire_type = WireFormatLite::GetTagWireType(tag);
    const bool delimited = wire_type == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
    const bool values = field->name() == "values";
    const int start = input.CurrentPosition();

    if (delimited && field->is_repeated()) CountItem(field->name(), path, count);
    if (delimited && field->message_type() != nullptr) {
      int length = 0;
      if (!input.ReadVarintSizeAsInt(&length)) return false;
      const auto outer = input.PushLimit(length);
      if (!Scan(*field->message_type(), path + '`' + std::string(field->name()) + "`: ", input,
                count))
        return false;
      input.PopLimit(outer);
    } else if (!WireFormatLite::SkipField(&input, tag)) {
      return false;
    } else if (type.name() == "Items" &&
               (delimited || wire_type == WireFormatLite::WIRETYPE_FIXED32)) {
      // An empty list counts as one size, so that there is an end to those too.
      count.sizes += std::max((input.CurrentPosition() - start) / int{sizeof(int32_t)}, 1);
      if (count.sizes <= kMostSizes) continue;
      Reject(path, '`', field->name(), "` is too long: a call may have ", kMostMixedItems,
             " items");
    } else if (values && wire_type == WireFormatLite::WIRETYPE_FIXED64) {
      continue;
    } else if (!delimited || (!values && field->name() != "data")) {
      framing += input.CurrentPosition() - start;
    }
    if (++framing > kMostFramingBytes) {
      Reject(path, '`', field->name(), "` is too long: a message may have ",
             FormatBytes(kMostFramingBytes),
             " besides `data`, `values` and `items`, and a tensor at most ", kMaxRank, " axes");
    }
  }
  return input.ConsumedEntireMessage();
}

}  // namespace

int CheckLengths(const Descriptor& type, google::protobuf::io::ZeroCopyInputStream& bytes) {
  CodedInputStream input(&bytes);
  Count count;
  if (!Scan(type, "", input, count)) Reject("the request is not a valid ", type.full_name());
  return std::max({count.items[0], (count.items[3] + count.items[4]) / (2 * kMaxOutputs),
                   static_cast<int>(count.sizes / kSizesOfAStep)});
}

}  // namespace linalgd::wire
