#include "wire/outputs.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/error.h"
#include "wire/operands.h"

namespace linalgd::wire {
namespace {

void Keep(Request& request, Output& output) {
  Value& value = request.values[output.value];
  if (value.source == Source::kHandle) Reject('`', value.name, "` is resident already");
  if (value.shared) Reject('`', value.name, "` is `shared`, so it cannot be kept; send its `data`");
  output.kept = value.kept = true;
}

void ChooseKept(Request& request, const v1::Keep& keep) {
  if (keep.has_ttl_seconds()) request.ttl_seconds = keep.ttl_seconds();
  request.key = keep.key();
  if (!keep.key().empty() &&
      (keep.key().size() < kShortestKey || keep.key().size() > kLongestKey)) {
    Reject("the `key` of `keep` has ", keep.key().size(), " characters; expected ", kShortestKey,
           " to ", kLongestKey);
  }
  for (const std::string& name : keep.outputs())
    Within([&] { Keep(request, FindOutput(request, name)); }, "`keep`");
  if (!keep.outputs().empty()) return;
  if (request.is_pipeline()) Reject("`keep` must name its `outputs`, as in \"0.x\"");
  for (Output& output : request.steps[0].outputs) Keep(request, output);
}

void ChooseFetched(Request& request, const v1::ComputeRequest& message) {
  const auto fetch = [&](Output& output) {
    Value& value = request.values[output.value];
    if (value.shared) Reject('`', value.name, "` is `shared`, so it cannot be fetched");
    output.fetched = value.fetched = true;
  };
  const auto& names = message.pipeline().fetch();
  for (const std::string& name : names)
    Within([&] { fetch(FindOutput(request, name)); }, "`fetch`");
  if (request.is_pipeline() && (!names.empty() || message.has_keep())) return;
  for (Output& output : request.steps.back().outputs) {
    if (!output.kept) fetch(output);
  }
}

void PlaceOutputs(Request& request, const v1::ComputeRequest& message) {
  const Step& step = request.steps[0];
  if (request.is_pipeline() || step.computation < 0 || message.has_keep()) {
    Reject("`reply_to` does not go with `keep`, `upload`, `download` or `pipeline`");
  }
  if (request.reply_in_values) Reject("`reply_to` cannot take a reply in `values`");
  const Value::Shared first =
      SharedAt(step.outputs[0].name, message.reply_to(), SizeOf(DType::kComplex128));
  int64_t end = first.offset;
  for (const Output& output : step.outputs) {
    Value& value = request.values[output.value];
    value.shared = {first.buffer, end};
    end += Aligned(value.bytes);
  }
  // A replay needs the operands as they came.
  for (const Value& value : request.values) {
    if (value.source != Source::kShared || !value.shared || value.shared->buffer != first.buffer)
      continue;
    const int64_t begin = value.shared->offset;
    if (std::max(begin, first.offset) < std::min(begin + value.bytes, end)) {
      Reject("`reply_to` overlaps `", value.name, '`');
    }
  }
}

// So a long chain of steps needs no more memory than a short one.
void ChooseHeirs(Request& request) {
  std::vector<int> reads(request.values.size());
  std::multimap<int64_t, int> spent;  // By their bytes.
  for (const auto& [plan, values] : request.computations) {
    for (const int index : std::span(values).subspan(kFirstOutput)) {
      if (index < 0 || !request.values[index].is_intermediate()) continue;
      Value& value = request.values[index];
      if (const auto earlier = spent.extract(value.bytes)) value.heir_of = earlier.mapped();
    }
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const int index = values.at(tensor);
      if (index < 0) continue;
      if (tensor < kFirstOutput) ++reads[index];
      const Value& value = request.values[index];
      if (value.is_intermediate() && reads[index] == value.readers)
        spent.emplace(value.bytes, index);
    }
  }
}

}  // namespace

Output& FindOutput(Request& request, std::string_view name) {
  size_t step = 0;
  std::string_view within = name;
  if (request.is_pipeline()) {
    const auto [dot, error] = std::from_chars(name.begin(), name.end(), step);
    if (error != std::errc() || dot == name.end() || *dot != '.') {
      Reject(Excerpt(name), " is not a step's number, a dot and an output, as in \"0.x\"");
    }
    within = {dot + 1, name.end()};
    if (step >= request.steps.size()) {
      Reject(Excerpt(name), " names step ", step, ", which is later or missing: ",
             request.steps.empty()
                 ? "no step is earlier"
                 : Cat("the last one that it may name is ", request.steps.size() - 1));
    }
  }
  std::vector<Output>& outputs = request.steps[step].outputs;
  const auto found = std::ranges::find(outputs, within, &Output::name);
  if (found != outputs.end()) return *found;
  std::vector<std::string> names;
  for (const Output& output : outputs) names.push_back(request.NameOf(step, output.name));
  Reject(Excerpt(name), " is no output; expected ", Join(names, " or "));
}

void SettleOutputs(Request& request, const v1::ComputeRequest& message) {
  if (message.has_keep() || message.has_upload()) ChooseKept(request, message.keep());
  ChooseFetched(request, message);
  if (message.has_reply_to()) PlaceOutputs(request, message);
  if (request.computations.size() > 1) ChooseHeirs(request);
}

}  // namespace linalgd::wire
