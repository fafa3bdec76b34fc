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

// The latest operand that a map reads for the last time, just where it writes its result. Or -1.
int FindOverwritable(const Program& program, const Computation& computation,
                     const std::vector<int>& reads) {
  const Kind& kind = computation.plan.problem.kind;
  if (!computation.plan.is_array_step() || kind.array.step != ArrayStep::kMap) return -1;
  int found = -1;
  for (int operand = 0; operand < ArrayWork::kOperands; ++operand) {
    const int index = computation.values.at(operand);
    if (index < 0 || !program.values[index].is_intermediate() ||
        reads[index] != program.values[index].readers) {
      continue;
    }
    bool fits = kind.matrices.at(operand) == kind.matrices[kFirstOutput];
    for (int use = 0; use < ArrayWork::kOperands; ++use)
      fits &=
          computation.values.at(use) != index || kind.array.operands.at(use) == kind.array.result;
    if (fits) found = std::max(found, index);
  }
  return found;
}

// So a long chain of steps needs no more memory than a short one.
void ChooseHeirs(Program& program) {
  std::vector<int> reads(program.values.size());
  std::vector<bool> is_free(program.values.size());  // Or was, and has an heir.
  std::multimap<int64_t, int> spent;                 // By their bytes.
  for (const Computation& computation : program.computations) {
    const std::span values(computation.values);
    for (const int index : values.first(kFirstOutput)) {
      if (index >= 0) ++reads[index];
    }
    for (const int index : values.subspan(kFirstOutput)) {
      if (index < 0 || !program.values[index].is_intermediate()) continue;
      Value& value = program.values[index];
      value.heir_of = FindOverwritable(program, computation, reads);
      if (value.heir_of >= 0) {
        is_free[value.heir_of] = true;
      } else if (const auto earlier = spent.extract(value.bytes)) {
        value.heir_of = earlier.mapped();
      }
    }
    for (const int index : values) {
      if (index < 0 || is_free[index]) continue;
      const Value& value = program.values[index];
      is_free[index] = value.is_intermediate() && reads[index] == value.readers;
      if (is_free[index]) spent.emplace(value.bytes, index);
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
