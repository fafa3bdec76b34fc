// A GPU shares an array step among threads in ways that the host never does. These hold it to the
// host's answers, which the tests of the Python client hold to NumPy's.
#include <gmock/gmock.h>

#include <random>

#include "backend/routines/array/elements.h"
#include "core/error.h"
#include "ops/array_plans.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(GpuArrays);

using Pair = Complex<double>;

struct Array {
  Viewed viewed;
  std::vector<std::byte> bytes;

  Array Seen(View view) const {
    return {{viewed.tensor, View::Checked("a", std::move(view), viewed.tensor.elements())}, bytes};
  }
};

// Eighths from -2 to 2, so that there are ties and their sums are exact. Integers are 8 times that.
Array Draw(DType dtype, const Shape& shape) {
  static std::mt19937 random(5);
  Array array{{{dtype, shape}, View::Dense(shape)}, {}};
  array.bytes.resize(array.viewed.tensor.bytes());
  const arrays::Elements elements{array.bytes.data(), dtype};
  const auto draw = [&] {
    return (static_cast<int>(random() % 33) - 16) / (IsFloating(dtype) ? 8.0 : 1);
  };
  for (int64_t k = 0; k < Product(shape); ++k) elements.Set(k, Pair{draw(), draw()});
  return array;
}

void ExpectAsOnTheHost(const Plan& plan, const std::vector<Array>& operands) {
  SCOPED_TRACE(Cat(plan.operation->name, ' ', TraitsOf(plan.problem.kind.array.function).name,
                   " of ", plan.Describe(), " along ", plan.problem.kind.array.axes));
  static const std::unique_ptr<Backend> kHost = MakeCpuBackend({});
  std::vector<Tensor> tensors;
  for (const Array& operand : operands) tensors.push_back({operand.viewed.tensor, operand.bytes});
  std::vector<Tensor> ours = RunPlan(plan, tensors);
  std::vector<Tensor> theirs = RunPlan(plan, tensors, kHost->MakeLane().get());
  for (size_t output = 0; output < ours.size(); ++output) {
    const DType dtype = ours[output].spec.dtype;
    const double eps = RealOf(dtype) == DType::kFloat32 ? 0x1p-23 : 0x1p-52;
    for (int64_t k = 0; k < ours[output].spec.elements(); ++k) {
      const auto got = arrays::Elements{ours[output].bytes.data(), dtype}.Get<Pair>(k);
      const auto wanted = arrays::Elements{theirs[output].bytes.data(), dtype}.Get<Pair>(k);
      if (!IsFinite(got) && !IsFinite(wanted) &&
          (IsComplex(dtype) || std::isnan(got.re) == std::isnan(wanted.re)))
        continue;
      ASSERT_LE(Abs(got - wanted), IsScalar(dtype) ? 32 * eps * (1 + Abs(wanted)) : 0)
          << "output " << output << ", element " << k << ": " << got.re << " and " << wanted.re;
    }
  }
}

// Each of the four runs also takes some of the other types.
std::vector<DType> TypesBeside(DType dtype) {
  if (dtype == DType::kFloat32) return {dtype, DType::kInt32, DType::kFloat16};
  if (dtype == DType::kFloat64) return {dtype, DType::kInt64};
  return {dtype, dtype == DType::kComplex64 ? DType::kBool : DType::kUint8};
}

TEST_P(GpuArrays, EveryFunctionOnWholeRunsViewsAndBroadcasts) {
  int tried = 0;
  for (const DType dtype : TypesBeside(GetParam())) {
    const Array a = Draw(dtype, {9, 70});
    const std::array others = {Draw(dtype, {9, 70}).Seen({{9, 70}, {70, -1}, 69}),
                               Draw(dtype, {9, 1})};
    for (int number = 1; number < static_cast<int>(Function::kToPivot); ++number) {
      const auto function = static_cast<Function>(number);
      std::vector<Array> operands = {function == Function::kWhere ? Draw(DType::kBool, {70}) : a};
      ArrayOperands viewed = {operands[0].viewed};
      for (int k = 1; k < TraitsOf(function).operands; ++k) {
        viewed.at(k) = operands.emplace_back(others.at((k + number) % 2)).viewed;
      }
      try {
        ExpectAsOnTheHost(PlanMap(function, viewed, DType::kNone), operands);
        ++tried;
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("does not take"));
      }
    }
  }
  EXPECT_GT(tried, 80);
}

TEST_P(GpuArrays, CopiesTurnTilesAndConvertToEveryType) {
  const Array a = Draw(GetParam(), {3, 45, 67});
  for (const View& view :
       {View{{3, 67, 45}, {3015, 1, 67}}, View{{67, 3, 45}, {1, -3015, 67}, 6030},
        View{{3, 2, 33, 45}, {3015, 34, 1, 67}}, View{{9044}, {1}, 1}}) {
    ExpectAsOnTheHost(PlanMap(Function::kCopy, {a.Seen(view).viewed}, DType::kNone), {a});
  }
  for (int number = 1; number <= static_cast<int>(DType::kUint64); ++number) {
    const Array other = Draw(static_cast<DType>(number), {301});
    ExpectAsOnTheHost(PlanMap(Function::kCopy, {other.viewed}, GetParam()), {other});
    const Array few = a.Seen({{301}, {2}});
    ExpectAsOnTheHost(PlanMap(Function::kCopy, {few.viewed}, other.viewed.dtype()), {few});
  }
}

TEST_P(GpuArrays, ReductionsInEveryWayOfSharing) {
  const std::vector<std::pair<Shape, Shape>> cases = {
      {{70001}, {0}},   {{5, 3000}, {1}},   {{3000, 3}, {0}},      {{300, 5}, {1}}, {{37, 70}, {1}},
      {{130, 70}, {0}}, {{6, 33, 19}, {1}}, {{40, 3, 41}, {0, 2}}, {{7}, {}},       {{4, 0}, {1}}};
  for (const DType dtype : TypesBeside(GetParam())) {
    for (const auto& [shape, axes] : cases) {
      const Array a = Draw(dtype, shape);
      std::vector reductions = {Reduction::kSum, Reduction::kMean};
      if (Product(shape) < 2000) reductions.push_back(Reduction::kProduct);
      if (!IsComplex(dtype) && Product(shape) > 0) {
        reductions.insert(reductions.end(),
                          {Reduction::kMin, Reduction::kArgmax, Reduction::kVariance});
      }
      for (const Reduction reduction : reductions) {
        ExpectAsOnTheHost(PlanReduce(reduction, a.viewed, axes, 0, DType::kNone), {a});
      }
    }
  }
}

TEST_P(GpuArrays, ScansAndSortsAlongEachAxis) {
  for (const DType dtype : TypesBeside(GetParam())) {
    for (const Shape& shape : {Shape{1, 2501}, Shape{37, 19}}) {
      const Array a = Draw(dtype, shape);
      for (const int axis : {0, 1}) {
        ExpectAsOnTheHost(PlanScan(Reduction::kSum, a.viewed, axis, DType::kNone), {a});
        if (!IsComplex(dtype)) ExpectAsOnTheHost(PlanSort(a.viewed, axis, axis == 0), {a});
      }
    }
  }
}

TEST_P(GpuArrays, GathersScattersAssignmentsAndJoins) {
  const Array a = Draw(GetParam(), {17, 40});
  const Array indices = Draw(DType::kInt16, {300, 40});
  const Array values = Draw(DType::kFloat64, {300, 1});
  ExpectAsOnTheHost(PlanTake(a.viewed, indices.viewed, 0), {a, indices});
  ExpectAsOnTheHost(PlanPut({a.viewed, indices.viewed, values.viewed}, 0), {a, indices, values});
  const Array block = Draw(GetParam(), {13, 8});
  ExpectAsOnTheHost(PlanAssign(a.viewed, block.viewed, {{13, 8}, {3, -80}, 600}), {a, block});
  const Array turned = a.Seen({{17, 17}, {1, 40}});
  ExpectAsOnTheHost(PlanJoin({a.viewed, turned.viewed, a.viewed}, 1, DType::kNone), {a, turned, a});
  ExpectAsOnTheHost(PlanArange(1000, GetParam()), {});
}

TEST_P(GpuArrays, TheFirstIndexOutOfRangeIsNamed) {
  const Array a = Draw(GetParam(), {17});
  Array indices = Draw(DType::kInt64, {5000});
  const arrays::Elements elements{indices.bytes.data(), DType::kInt64};
  elements.Set(700, int64_t{-18});
  elements.Set(4000, int64_t{1} << 40);
  const auto names_it = testing::ThrowsMessage<BackendError>(
      testing::HasSubstr("index -18 is out of range for an axis of length 17 (it is element 700"));
  const std::vector<Tensor> tensors = {{a.viewed.tensor, a.bytes},
                                       {indices.viewed.tensor, indices.bytes}};
  EXPECT_THAT([&] { RunPlan(PlanTake(a.viewed, indices.viewed, 0), tensors); }, names_it);
  const Viewed value = a.Seen({}).viewed;
  EXPECT_THAT(
      [&] {
        RunPlan(PlanPut({a.viewed, indices.viewed, value}, 0),
                {tensors[0], tensors[1], tensors[0]});
      },
      names_it);
}

}  // namespace
}  // namespace linalgd::test
