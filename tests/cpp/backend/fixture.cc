#include "tests/cpp/backend/fixture.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/text.h"
#include "ops/mixed.h"
#include "ops/operation.h"

namespace linalgd::test {
namespace {

// As a number of any type it is large, finite and wrong.
constexpr std::byte kStale{0x7e};

struct Device {
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Lane> lane;
  std::unique_ptr<Backend> impatient_backend;
  std::unique_ptr<Lane> impatient_lane;
  Manner* manner = nullptr;
  std::string why_absent;
};

// It is never destroyed, since the CUDA runtime may be gone by the time the process ends.
Device& TheDevice() {
  static Device* const kDevice = [] {
    auto* device = new Device;
    try {
      ListDevices();
    } catch (const std::runtime_error& error) {
      device->why_absent = error.what();
      return device;
    }
    BackendOptions options{.threads = 2, .dirty_scratch = true};
    // With little shared memory, small matrices take the paths of large ones.
    const char* shared = std::getenv("LINALGD_TEST_SHARED_BYTES");  // NOLINT(concurrency-mt-unsafe)
    if (shared != nullptr) options.most_shared_bytes = std::stoi(shared);
    device->backend = MakeBackend(options);
    device->lane = device->backend->MakeLane();
    options.sweeps_per_row = 0;
    device->impatient_backend = MakeBackend(options);
    device->impatient_lane = device->impatient_backend->MakeLane();
    return device;
  }();
  return *kDevice;
}

// Calls `visit` with a value of the type of one part of an element.
template <class Visit>
void VisitPart(DType dtype, Visit visit) {
  if (dtype == DType::kInt32) {
    visit(int32_t());
  } else if (RealOf(dtype) == DType::kFloat32) {
    visit(float());
  } else {
    visit(double());
  }
}

Tensor Pack(const Operand& operand, DType dtype, size_t first, size_t count) {
  const Matrix& sample = operand.matrices.front();
  Tensor tensor{{dtype, operand.batch.value_or(Shape{static_cast<int64_t>(count)})}, {}};
  tensor.spec.shape.push_back(sample.rows);
  if (!operand.is_vector) tensor.spec.shape.push_back(sample.cols);
  tensor.bytes.resize(tensor.spec.bytes());
  VisitPart(dtype, [&]<class Part>(Part) {
    auto* next = reinterpret_cast<Part*>(tensor.bytes.data());
    for (size_t b = first; b < first + count; ++b) {
      for (const Number entry : operand.matrices.at(b).entries) {
        *next++ = static_cast<Part>(entry.real());
        if (IsComplex(dtype)) *next++ = static_cast<Part>(entry.imag());
      }
    }
  });
  return tensor;
}

Matrix Unpack(const Tensor& tensor, size_t batch_rank, int64_t b) {
  const Shape& shape = tensor.spec.shape;
  Matrix matrix = Matrix::Zeros(shape.size() > batch_rank ? shape[batch_rank] : 1,
                                shape.size() > batch_rank + 1 ? shape.back() : 1);
  const bool complex = IsComplex(tensor.spec.dtype);
  VisitPart(tensor.spec.dtype, [&]<class Part>(Part) {
    const auto* next = reinterpret_cast<const Part*>(tensor.bytes.data()) +
                       (b * std::ssize(matrix.entries) * (complex ? 2 : 1));
    for (Number& entry : matrix.entries) {
      entry.real(*next++);
      if (complex) entry.imag(*next++);
    }
  });
  return matrix;
}

}  // namespace

Operand Operand::Vectors(Matrices columns, DType dtype) {
  Operand operand(std::move(columns));
  operand.is_vector = true;
  operand.dtype = dtype;
  return operand;
}

Matrices Outputs(const std::vector<Result>& results, size_t output) {
  Matrices matrices;
  matrices.reserve(results.size());
  for (const Result& result : results) matrices.push_back(result[output]);
  return matrices;
}

Matrices ReadAsHermitian(const Matrices& a, bool upper) {
  return Map(a, [&](const Matrix& one) {
    Matrix given = one.Triangle(upper, kNan);
    for (int64_t i = 0; i < one.rows; ++i) given(i, i).imag(kNan.imag());
    return given;
  });
}

Operand Sample(Generator& make, const Parameter& parameter, int64_t n, size_t count) {
  const Matrices stack(count);
  if (parameter.role == Role::kPivots) {
    int64_t turn = 0;
    return Operand::Pivots(Map(stack, [&](auto&) {
      ++turn;
      return Matrix::Of(n, 1, [&](int64_t i, int64_t) { return 1 + i + (turn % (n - i)); });
    }));
  }
  if (parameter.name == "tau") {
    return Operand::Vectors(
        Map(stack, [&](auto&) { return make.Round(Number(0.1L / (n + 1)) * make.Random(n, 1)); }));
  }
  return Map(stack, [&](auto&) {
    const Matrix g = make.Random(n, n);
    Matrix a = Number(0.02) * (g + g.Adjoint());
    for (int64_t i = 0; i < n; ++i) a(i, i) += 1 + i;
    return make.Round(a);
  });
}

std::vector<Operand> Samples(Generator& make, const Operation& operation, int64_t n, size_t count) {
  std::vector<Operand> operands;
  operands.reserve(operation.operands.size());
  for (const Parameter& parameter : operation.operands)
    operands.push_back(Sample(make, parameter, n, count));
  return operands;
}

std::vector<Call> AllCalls() {
  std::vector<Call> calls;
  for (const Operation& operation : AllOperations())
    calls.push_back({operation, {.upper = false, .axis = -1, .p = 0.5}});
  const auto add = [&](Op op, const Options& options) {
    calls.push_back({OperationOf(op), options});
  };
  for (const Op op : {Op::kSolve, Op::kInv}) add(op, {.condition = true});
  for (const Op op : {Op::kEigh, Op::kEigvalsh}) add(op, {.subset_by_index = {2, {0, 0}}});
  for (const Op op : {Op::kSvd, Op::kSvdvals}) add(op, {.k = 1});
  add(Op::kCholesky, {.jitter = {1, {0.1}}});
  add(Op::kQr, {.pivoting = true});
  add(Op::kEigh, {.rcond = 1e-4});
  return calls;
}

std::ostream& operator<<(std::ostream& out, const Case& c) {
  return out << c.rows << " x " << c.cols << ", " << c.per_call << " a call";
}

std::vector<Case> SquareCases() {
  std::vector<Case> cases = {{1, 1, 1}, {5, 5, 1}, {33, 33, 1}, {65, 65, 2}};
  for (const int64_t n : {1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 50}) cases.push_back({n, n, 0});
  return cases;
}

std::vector<Case> RectangularCases() {
  std::vector<Case> cases;
  for (const Case& tall : std::vector<Case>{{2, 1, 0},
                                            {8, 4, 0},
                                            {6, 3, 0},
                                            {9, 8, 0},
                                            {5, 3, 0},
                                            {5, 3, 1},
                                            {17, 4, 0},
                                            {32, 31, 0},
                                            {33, 2, 0},
                                            {60, 35, 0},
                                            {60, 35, 1},
                                            {400, 3, 2}}) {
    cases.insert(cases.end(), {tall, {tall.cols, tall.rows, tall.per_call}});
  }
  return cases;
}

std::vector<Case> AllCases() {
  std::vector<Case> cases = SquareCases();
  std::ranges::copy(RectangularCases(), std::back_inserter(cases));
  return cases;
}

Manner::Manner() { TheDevice().manner = this; }
Manner::~Manner() { TheDevice().manner = nullptr; }

void BackendTest::SetUp() {
  if (TheDevice().lane) return;
  const char* wanted = std::getenv("LINALGD_TEST_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  ASSERT_FALSE(wanted != nullptr && std::string_view(wanted).starts_with("cuda"))
      << TheDevice().why_absent;
  GTEST_SKIP() << "no GPU: " << TheDevice().why_absent;
}

std::vector<Tensor> BackendTest::RunTensors(Op op, std::vector<Tensor> operands,
                                            const Options& options) {
  Operands specs;
  std::ranges::transform(operands, specs.begin(), &Tensor::spec);
  return RunPlan(MakePlan(OperationOf(op), specs, options), std::move(operands));
}

std::vector<Tensor> RunPlan(const Plan& plan, std::vector<Tensor> operands, Lane* lane) {
  Buffers buffers{.mix = plan.mix.get()};
  for (size_t k = 0; k < operands.size(); ++k) buffers.tensors.at(k) = operands[k].bytes.data();
  std::vector<Tensor> results;
  for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) {
    const TensorSpec& spec = plan.tensors.at(tensor);
    if (!spec.present()) continue;
    results.push_back({spec, std::vector(spec.bytes(), kStale)});
    buffers.tensors.at(tensor) = results.back().bytes.data();
  }
  const std::vector<Tensor> before = operands;
  const Device& device = TheDevice();
  Manner* manner = device.manner;
  const bool impatient = manner != nullptr && manner->impatient;
  if (lane == nullptr) lane = (impatient ? device.impatient_lane : device.lane).get();
  const Findings findings = lane->Run(
      plan.problem, buffers, manner != nullptr ? manner->attempt : Attempt{{Coverage::kAll}});
  SCOPED_TRACE(Cat(plan.operation->name, " of ", plan.Describe()));
  // The fallback path must not hide a fast one that is broken, nor a check doubt a good answer.
  EXPECT_TRUE(impatient || findings.fallbacks == 0);
  if (manner != nullptr) {
    manner->findings = findings;
  } else {
    EXPECT_EQ(findings.missed, Indices());
  }
  for (size_t k = 0; k < operands.size(); ++k) {
    EXPECT_TRUE(operands[k].bytes == before[k].bytes) << "operand " << k << " was written";
  }
  return results;
}

std::vector<Result> BackendTest::Run(Op op, const std::vector<Operand>& operands,
                                     const Options& options, size_t per_call) {
  const size_t total = operands.front().matrices.size();
  const size_t step = per_call == 0 ? total : per_call;
  std::vector<Result> results;
  for (size_t first = 0; first < total; first += step) {
    std::vector<Tensor> tensors;
    for (const Operand& operand : operands) {
      const size_t count = per_call == 0 ? operand.matrices.size() : std::min(step, total - first);
      tensors.push_back(
          Pack(operand, operand.dtype == DType::kNone ? GetParam() : operand.dtype, first, count));
    }
    const std::vector<Tensor> outputs = RunTensors(op, std::move(tensors), options);
    const size_t rank = outputs.back().spec.shape.size();
    for (int64_t b = 0; b < outputs.back().spec.elements(); ++b) {
      Result& result = results.emplace_back();
      for (const Tensor& output : outputs) {
        result.outputs.push_back(Unpack(output, rank, b));
        const int64_t each = output.spec.bytes() / outputs.back().spec.elements();
        result.bytes.insert(result.bytes.end(), output.bytes.begin() + (b * each),
                            output.bytes.begin() + ((b + 1) * each));
      }
      result.info = static_cast<int>(result.outputs.back()(0).real());
      result.outputs.pop_back();
    }
  }
  return results;
}

std::vector<Result> BackendTest::RunMixed(Op op, const std::vector<Operand>& operands,
                                          const Options& options) {
  std::array<std::vector<int32_t>, kMaxOperands> rows;
  std::array<std::vector<int32_t>, kMaxOperands> columns;
  MixedSizes sizes;
  Operands specs;
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) {
    const size_t k = tensors.size();
    Matrix flat;
    for (const Matrix& item : operand.matrices) {
      rows.at(k).push_back(static_cast<int32_t>(item.rows));
      if (!operand.is_vector) columns.at(k).push_back(static_cast<int32_t>(item.cols));
      flat.entries.insert(flat.entries.end(), item.entries.begin(), item.entries.end());
    }
    flat.rows = std::ssize(flat.entries);
    const DType dtype = operand.dtype == DType::kNone ? GetParam() : operand.dtype;
    specs.at(k) = tensors.emplace_back(Pack(Operand::Vectors({flat}), dtype, 0, 1)).spec;
    sizes.at(k) = {rows.at(k), columns.at(k)};
  }
  const Plan plan = MakeMixedPlan(OperationOf(op), specs, sizes, options);
  const std::vector<Tensor> outputs = RunPlan(plan, std::move(tensors));
  std::vector<Result> results(plan.count());
  for (int64_t item = 0; item < plan.count(); ++item) {
    Result& result = results[item];
    for (int k = 0; k < plan.output_count(); ++k) {
      const MatrixSpec& spec = plan.mix->ShapeOf(item).at(kFirstOutput + k);
      const auto first = outputs[k].bytes.begin() + plan.mix->StartOf(item).at(kFirstOutput + k);
      const Tensor own{{spec.dtype, {spec.rows, spec.cols}}, {first, first + spec.bytes()}};
      result.outputs.push_back(Unpack(own, 0, 0));
    }
    result.info = static_cast<int>(Unpack(outputs.back(), 1, item)(0).real());
  }
  return results;
}

Wide BackendTest::Ratio(const Matrix& error, Wide scale) {
  const Wide norm = error.Norm();
  return norm == 0 ? 0 : norm / scale;
}

Wide BackendTest::SolveRatio(const Matrix& a, const Matrix& x, const Matrix& b) const {
  return Ratio(b - a * x, a.Norm() * x.Norm() * eps());
}

Wide BackendTest::OrthogonalityRatio(const Matrix& q, Wide unit) {
  return Ratio(Matrix::Identity(q.cols) - q.Adjoint() * q, q.rows * unit);
}

Matrices BackendTest::RightHandSides(const Matrices& a, int64_t columns) {
  return Map(a,
             [&](const Matrix& one) { return make.Round(one * make.Random(one.cols, columns)); });
}

}  // namespace linalgd::test
