// A C interface to the CUDA backend, so that the benchmark can time it on tensors that are already
// on the device, in the same process as its peers. It is not a supported API.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <sstream>
#include <string>

#include "backend/backend.h"
#include "core/checking.h"
#include "core/error.h"
#include "ops/array_plans.h"
#include "ops/mixed.h"
#include "ops/operation.h"
#include "ops/option_value.h"
#include "ops/plan.h"

namespace linalgd {
namespace {

std::string& LastError() {
  static std::string message;
  return message;
}

template <class Body>
bool Succeeds(Body body) {
  try {
    body();
    return true;
  } catch (const std::exception& error) {
    LastError() = error.what();
    return false;
  }
}

// It is never destroyed, since the CUDA runtime may be gone by the time the process ends.
Lane& TheLane() {
  static Backend* const kBackend = MakeBackend({}).release();
  static Lane* const kLane = kBackend->MakeLane().release();
  return *kLane;
}

// Flags, and numbers with their values: "upper,p=0.5".
Options ParseOptions(const std::string& text) {
  Options options;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    const size_t equals = item.find('=');
    const bool is_flag = equals == std::string::npos;
    SetOption(options, item.substr(0, equals),
              is_flag ? OptionValue(true) : std::stod(item.substr(equals + 1)));
  }
  return options;
}

// From its tensor's elements, its rank, its shape and its strides, in a row.
Viewed ReadView(DType dtype, const int64_t*& layout) {
  const int64_t elements = *layout++;
  const int64_t rank = *layout++;
  const View view{Shape(layout, layout + rank), Shape(layout + rank, layout + (2 * rank))};
  layout += 2 * rank;
  return {{dtype, {elements}}, View::Checked("a", view, elements)};
}

}  // namespace
}  // namespace linalgd

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

using linalgd::CheckPolicy;
using linalgd::Plan;

const char* linalgd_bench_error() { return linalgd::LastError().c_str(); }

// `ranks` has -1 for an absent operand, and `axes` all the shapes in a row. Null on an error.
Plan* linalgd_bench_plan(const char* name, int dtype, const char* options, int operand_count,
                         const int* ranks, const int64_t* axes) {
  using namespace linalgd;  // NOLINT(google-build-using-namespace)
  std::unique_ptr<Plan> plan;
  Succeeds([&] {
    const Operation* operation = FindOperation(name);
    if (operation == nullptr) Reject("there is no operation ", name);
    Operands operands;
    for (int operand = 0; operand < operand_count; ++operand) {
      if (ranks[operand] < 0) continue;
      const bool pivots = operation->operands.at(operand).role == Role::kPivots;
      operands.at(operand) = {pivots ? DType::kInt32 : static_cast<DType>(dtype),
                              Shape(axes, axes + ranks[operand])};
      axes += ranks[operand];
    }
    plan = std::make_unique<Plan>(MakePlan(*operation, operands, ParseOptions(options)));
  });
  return plan.release();
}

// For square matrices of these orders, packed. A second operand has a vector for each. Null on an
// error.
Plan* linalgd_bench_mixed_plan(const char* name, int dtype, const char* options, int operand_count,
                               int count, const int32_t* orders) {
  using namespace linalgd;  // NOLINT(google-build-using-namespace)
  std::unique_ptr<Plan> plan;
  Succeeds([&] {
    const Operation* operation = FindOperation(name);
    if (operation == nullptr) Reject("there is no operation ", name);
    const std::span<const int32_t> rows(orders, count);
    Operands operands;
    MixedSizes sizes;
    for (int operand = 0; operand < operand_count; ++operand) {
      int64_t elements = 0;
      for (const int64_t n : rows) elements += operand == 0 ? n * n : n;
      operands.at(operand) = {static_cast<DType>(dtype), {elements}};
      sizes.at(operand) = {rows, rows.first(operand == 0 ? count : 0)};
    }
    plan =
        std::make_unique<Plan>(MakeMixedPlan(*operation, operands, sizes, ParseOptions(options)));
  });
  return plan.release();
}

// A map, or else a reduction. Both have their numbers in the proto, and `layout` is as ReadView()
// takes it for each operand, followed by the axes to reduce. Null on an error.
Plan* linalgd_bench_array_plan(int function, int reduction, int dtype, int operand_count,
                               int axis_count, const int64_t* layout) {
  using namespace linalgd;  // NOLINT(google-build-using-namespace)
  std::unique_ptr<Plan> plan;
  Succeeds([&] {
    ArrayOperands operands;
    for (int k = 0; k < operand_count; ++k)
      operands.at(k) = ReadView(static_cast<DType>(dtype), layout);
    plan = std::make_unique<Plan>(
        function != 0 ? PlanMap(static_cast<Function>(function), operands, DType::kNone)
                      : PlanReduce(static_cast<Reduction>(reduction), operands[0],
                                   {layout, layout + axis_count}, 0, DType::kNone));
  });
  return plan.release();
}

int linalgd_bench_output_count(const Plan* plan) { return plan->output_count(); }

// Returns the rank.
int linalgd_bench_output(const Plan* plan, int output, int* dtype, int64_t* shape) {
  const linalgd::TensorSpec& tensor = plan->tensors.at(linalgd::kFirstOutput + output);
  *dtype = static_cast<int>(tensor.dtype);
  std::ranges::copy(tensor.shape, shape);
  return static_cast<int>(tensor.shape.size());
}

// What a server with this value of --verify would check. Null for an unknown one.
CheckPolicy* linalgd_bench_policy(const char* verify) {
  using linalgd::kVerifyNames;
  const auto* const found = std::ranges::find(kVerifyNames, verify);
  if (found == kVerifyNames.end()) return nullptr;
  return new CheckPolicy({static_cast<linalgd::Verify>(found - kVerifyNames.begin())});
}

void linalgd_bench_free_policy(CheckPolicy* policy) { delete policy; }

// Takes device addresses. Returns when the results are there: 1 if all were checked, 0 if not, and
// -1 on an error, which a matrix that needs a second try is too.
int linalgd_bench_run(const Plan* plan, CheckPolicy* policy, std::byte** operands,
                      std::byte** outputs, std::byte* info) {
  using namespace linalgd;  // NOLINT(google-build-using-namespace)
  static uint64_t seed = 0;
  Buffers buffers{.mix = plan->mix.get()};
  std::copy_n(operands, plan->operation->operands.size(), buffers.on_device.begin());
  std::copy_n(outputs, plan->output_count(), buffers.on_device.begin() + kFirstOutput);
  buffers.on_device[kInfoTensor] = info;
  buffers.stays.fill(true);
  Findings findings;
  const bool good = Succeeds([&] {
    const Checking checking{policy->Next(plan->problem.kind, false), ++seed};
    findings = TheLane().Run(plan->problem, buffers, {checking});
    if (findings.fallbacks > 0 || !findings.unsolved.empty()) Reject("a path gave up on a matrix");
    if (!findings.missed.empty()) Reject(findings.missed.size(), " matrices missed their check");
  });
  if (!good) return -1;
  return findings.checked_all ? 1 : 0;
}

void linalgd_bench_free(Plan* plan) { delete plan; }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
