#include "worker/self_test.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backend/checks/scramble.h"
#include "base/text.h"
#include "core/mix.h"
#include "ops/operation.h"
#include "ops/plan.h"
#include "worker/host_tensors.h"

namespace linalgd {
namespace {

// On a GPU, a matrix of these orders gets a thread, a few lanes, and a block or cuBLAS.
constexpr int64_t kTinyOrder = 3;
constexpr int64_t kSmallOrder = 9;
constexpr int64_t kLargeOrder = 33;

struct Array {
  Shape shape;
  std::vector<double> values;
};

template <class Entry>
Array MakeMatrix(int64_t rows, int64_t cols, Entry entry) {
  Array matrix{{rows, cols}, {}};
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < cols; ++j) matrix.values.push_back(static_cast<double>(entry(i, j)));
  }
  return matrix;
}

// Small integers, so that everything derived from them is exact: A = L L^T, and b = A x.
struct System {
  explicit System(int64_t n) {
    const auto l_at = [n](int64_t i, int64_t j) {
      if (j > i) return int64_t{0};
      return i == j ? n : ((i + (2 * j)) % 3) - 1;
    };
    const auto a_at = [&](int64_t i, int64_t j) {
      int64_t sum = 0;
      for (int64_t k = 0; k < n; ++k) sum += l_at(i, k) * l_at(j, k);
      return sum;
    };
    l = MakeMatrix(n, n, l_at);
    a = MakeMatrix(n, n, a_at);
    x = MakeMatrix(n, 1, [](int64_t i, int64_t) { return i + 1; });
    b = MakeMatrix(n, 1, [&](int64_t i, int64_t) {
      int64_t sum = 0;
      for (int64_t k = 0; k < n; ++k) sum += a_at(i, k) * (k + 1);
      return sum;
    });
  }

  Array l;
  Array a;
  Array x;
  Array b;
};

void Expect(Lane& lane, bool corrupt, Op op, std::vector<Array> operands, const Array& expected) {
  Operands specs;
  Buffers buffers;
  for (size_t k = 0; k < operands.size(); ++k) {
    specs.at(k) = {DType::kFloat64, operands[k].shape};
    buffers.tensors.at(k) = reinterpret_cast<std::byte*>(operands[k].values.data());
  }
  const Plan plan = MakePlan(OperationOf(op), specs, {});
  PerTensor<std::vector<double>> results;
  for (int tensor = kFirstOutput; tensor < kInfoTensor; ++tensor) {
    results.at(tensor).resize(CeilDiv(plan.problem.BytesOf(tensor), sizeof(double)), NAN);
    buffers.tensors.at(tensor) = reinterpret_cast<std::byte*>(results.at(tensor).data());
  }
  int32_t info = -1;
  buffers.tensors[kInfoTensor] = reinterpret_cast<std::byte*>(&info);
  lane.Run(plan.problem, buffers, {.corrupt = corrupt});

  const std::vector<double>& output = results[kFirstOutput];
  for (size_t k = 0; k < output.size(); ++k) {
    const double known = expected.values[k];
    if (info == 0 && std::abs(output[k] - known) <= 1e-11 * (1 + std::abs(known))) continue;
    throw BackendError(
        Trouble::kBadHardware,
        Cat("the self-test's ", plan.operation->name, " of ", plan.Describe(), " gave ", output[k],
            " with info ", info, " where ", known, " is right. Have the device tested or replaced"),
        Fault::kSelfTest);
  }
}

// Distinct numbers on the diagonal, which outweigh all else in their row. That suits every floating
// operand. They differ between operands, so that a pencil's eigenvalues are no cluster.
template <class T>
void FillEasy(T* entries, int64_t count, const MatrixSpec& spec, int operand) {
  const auto side = static_cast<double>(std::max(spec.rows, spec.cols));
  auto place = static_cast<uint32_t>(operand) << 30;
  const auto noise = [&] {
    return static_cast<int32_t>(checks::Scramble(++place)) * 0x1p-33 / side;
  };
  for (int64_t row = 0; row < count * spec.rows; ++row) {
    for (int64_t j = 0; j < spec.cols; ++j) {
      const bool diagonal = row % spec.rows == j;
      *entries++ = diagonal ? FromParts<T>(1 + (j / side / (1 + 3 * operand)), 0.0)
                            : FromParts<T>(noise(), noise());
    }
  }
}

void FillOperands(const Problem& problem, const Buffers& buffers,
                  const PerTensor<int64_t>& offsets) {
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    const MatrixSpec& spec = problem.kind.matrices.at(operand);
    const int64_t count = problem.batch.CountOf(operand);
    std::byte* bytes = buffers.tensors.at(operand) + offsets.at(operand);
    if (spec.dtype == DType::kInt32) {
      std::fill_n(reinterpret_cast<int32_t*>(bytes), count * spec.rows, spec.rows);  // Pivots.
    } else if (spec.dtype != DType::kNone) {
      VisitScalar(spec.dtype,
                  [&]<class T>(T) { FillEasy(reinterpret_cast<T*>(bytes), count, spec, operand); });
    }
  }
}

}  // namespace

void SelfTest(Lane& lane, Thoroughness thoroughness, bool corrupt) {
  const System small(kSmallOrder);
  const System large(kLargeOrder);
  Expect(lane, corrupt, Op::kSolve, {small.a, small.b}, small.x);
  Expect(lane, corrupt, Op::kMatmul, {large.a, large.x}, large.b);
  Expect(lane, corrupt, Op::kCholesky, {large.a}, large.l);
  if (thoroughness == Thoroughness::kLight) return;
  for (const System& system : {System(kTinyOrder), small, large}) {
    Expect(lane, corrupt, Op::kSolve, {system.a, system.b}, system.x);
    Expect(lane, corrupt, Op::kCholesky, {system.a}, system.l);
    Expect(lane, corrupt, Op::kCholeskySolve, {system.l, system.b}, system.x);
    Expect(lane, corrupt, Op::kLstsq, {system.a, system.b}, system.x);
  }
  // The identity plus a matrix of ones has the eigenvalue n + 1 once, and otherwise 1.
  const Array ones =
      MakeMatrix(kTinyOrder, kTinyOrder, [](auto i, auto j) { return i == j ? 2 : 1; });
  Expect(lane, corrupt, Op::kEigvalsh, {ones}, {{kTinyOrder}, {1, 1, kTinyOrder + 1}});
  Expect(lane, corrupt, Op::kSvdvals, {ones}, {{kTinyOrder}, {kTinyOrder + 1, 1, 1}});
}

bool PassesOnEasyMatrices(Lane& lane, Problem problem, Attempt attempt, const Mix* mix) {
  // The caller's numbers could make any matrix hard.
  Options& options = problem.kind.options;
  options.rcond.reset();
  options.p.reset();
  options.alpha = options.beta = 1;
  options.alpha_imag = options.beta_imag = 0;
  const HostTensors tensors(problem, 0, {.mix = mix});
  if (mix == nullptr) FillOperands(problem, tensors.buffers(), {});
  for (int64_t item = 0; mix != nullptr && item < mix->count(); ++item) {
    FillOperands(DenseProblem(problem.kind, mix->ShapeOf(item), 1), tensors.buffers(),
                 mix->StartOf(item));
  }
  attempt.checking.coverage = std::max(attempt.checking.coverage, Coverage::kSample);
  return lane.Run(problem, tensors.buffers(), attempt).missed.empty();
}

}  // namespace linalgd
