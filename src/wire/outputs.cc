#include "wire/outputs.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/error.h"

namespace linalgd::wire {
namespace {

void Keep(Program& program, Output& output) {
  Value& value = program.values[output.value];
  if (value.origin == Origin::kHandle) Reject('`', value.name, "` is resident already");
  output.kept = value.kept = true;
}

void ChooseKept(Program& program, const v1::Keep& keep) {
  for (const std::string& name : keep.outputs())
    Within([&] { Keep(program, FindOutput(program, name)); }, "`keep`");
  if (!keep.outputs().empty()) return;
  if (program.is_pipeline()) Reject("`keep` must name its `outputs`, as in \"0.x\"");
  for (Output& output : program.steps[0].outputs) Keep(program, output);
}

void ChooseFetched(Program& program, const v1::ComputeRequest& message) {
  const auto fetch = [&](Output& output) {
    output.fetched = program.values[output.value].fetched = true;
  };
  const auto& names = message.pipeline().fetch();
  for (const std::string& name : names)
    Within([&] { fetch(FindOutput(program, name)); }, "`fetch`");
  if (program.is_pipeline() && (!names.empty() || message.has_keep())) return;
  for (Output& output : program.steps.back().outputs) {
    if (!output.kept) fetch(output);
  }
}

// So a long chain of steps needs no more memory than a short one.
void ChooseHeirs(Program& program) {
  std::vector<int> reads(program.values.size());
  std::multimap<int64_t, int> spent;  // By their bytes.
  for (const auto& [plan, values, step] : program.computations) {
    for (const int index : std::span(values).subspan(kFirstOutput)) {
      if (index < 0 || !program.values[index].is_intermediate()) continue;
      Value& value = program.values[index];
      if (const auto earlier = spent.extract(value.bytes)) value.heir_of = earlier.mapped();
    }
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const int index = values.at(tensor);
      if (index < 0) continue;
      if (tensor < kFirstOutput) ++reads[index];
      const Value& value = program.values[index];
      if (value.is_intermediate() && reads[index] == value.readers)
        spent.emplace(value.bytes, index);
    }
  }
}

}  // namespace

Output& FindOutput(Program& program, std::string_view name) {
  size_t step = 0;
  std::string_view within = name;
  if (program.is_pipeline()) {
    const auto [dot, error] = std::from_chars(name.begin(), name.end(), step);
    if (error != std::errc() || dot == name.end() || *dot != '.') {
      Reject(Excerpt(name), " is not a step's number, a dot and an output, as in \"0.x\"");
    }
    within = {dot + 1, name.end()};
    if (step >= program.steps.size()) {
      Reject(Excerpt(name), " names step ", step, ", which is later or missing: ",
             program.steps.empty()
                 ? "no step is earlier"
                 : Cat("the last one that it may name is ", program.steps.size() - 1));
    }
  }
  std::vector<Output>& outputs = program.steps[step].outputs;
  const auto found = std::ranges::find(outputs, within, &Output::name);
  if (found != outputs.end()) return *found;
  std::vector<std::string> names;
  for (const Output& output : outputs) names.push_back(program.NameOf(step, output.name));
  Reject(Excerpt(name), " is no output; expected ", Join(names, " or "));
}

void SettleOutputs(Program& program, const v1::ComputeRequest& message) {
  if (message.has_keep() || message.has_upload()) ChooseKept(program, message.keep());
  ChooseFetched(program, message);
  if (program.computations.size() > 1) ChooseHeirs(program);
}

}  // namespace linalgd::wire
