// The suite is linked once with each backend, and runs for each of the four types. Scratch memory
// and outputs are dirty before every call.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "backend/backend.h"
#include "ops/operation.h"
#include "ops/plan.h"
#include "tests/cpp/backend/generator.h"

namespace linalgd::test {

struct Tensor {
  TensorSpec spec;
  std::vector<std::byte> bytes;
};

struct Operand {
  // NOLINTNEXTLINE(google-explicit-constructor): most operands are just a stack.
  Operand(Matrices stack) : matrices(std::move(stack)) {}

  static Operand Vectors(Matrices columns, DType dtype = DType::kNone);
  static Operand Pivots(Matrices columns) { return Vectors(std::move(columns), DType::kInt32); }

  Matrices matrices;
  bool is_vector = false;
  DType dtype = DType::kNone;  // That of the test by default.
  std::optional<Shape> batch;  // One axis by default.
};

// What one matrix of a batch gave. Vectors and numbers come as columns.
struct Result {
  Matrices outputs;
  int info = 0;
  std::vector<std::byte> bytes;  // Of all outputs.

  const Matrix& operator[](size_t output) const { return outputs.at(output); }
};

Matrices Outputs(const std::vector<Result>& results, size_t output);

// With NaN wherever an operation on one triangle must not look.
Matrices ReadAsHermitian(const Matrices& a, bool upper);

// Operands that suit any operation: positive definite matrices, pivots, or reflectors' factors.
Operand Sample(Generator& make, const Parameter& parameter, int64_t n, size_t count);
std::vector<Operand> Samples(Generator& make, const Operation& operation, int64_t n, size_t count);

// An operation, with options that suit Samples() of any order but 0.
struct Call {
  const Operation& operation;
  Options options;
};

// Each operation, and each of its variants.
std::vector<Call> AllCalls();

// While it lives, calls are run as it says, and it keeps the findings of the last. Without one,
// every answer must pass its check.
struct Manner {
  Manner();
  Manner(const Manner&) = delete;
  Manner& operator=(const Manner&) = delete;
  ~Manner();

  Attempt attempt{{Coverage::kAll}};
  bool impatient = false;  // A GPU's own iterations give up at once.
  Findings findings;
};

// A size, and how many matrices go in one call: GPU libraries have other routines for few.
struct Case {
  int64_t rows;
  int64_t cols;
  size_t per_call;  // 0 for all.
};

std::ostream& operator<<(std::ostream& out, const Case& c);

// Both sides of every change of kernel and of library routine.
std::vector<Case> SquareCases();
std::vector<Case> RectangularCases();
std::vector<Case> AllCases();

// On the device under test, unless another lane is given. Returns the outputs, then any `info`.
std::vector<Tensor> RunPlan(const Plan& plan, std::vector<Tensor> operands, Lane* lane = nullptr);

class BackendTest : public testing::TestWithParam<DType> {
 protected:
  void SetUp() override;

  static std::vector<Result> Run(Op op, const std::vector<Operand>& operands,
                                 const Options& options = {}, size_t per_call = 0);
  // As one batch of mixed sizes.
  static std::vector<Result> RunMixed(Op op, const std::vector<Operand>& operands,
                                      const Options& options = {});
  // Returns the outputs, then `info`.
  static std::vector<Tensor> RunTensors(Op op, std::vector<Tensor> operands,
                                        const Options& options);

  Wide eps() const { return make.eps(); }
  Wide ulp() const { return make.ulp(); }

  // An error in units of `scale`, as LAPACK's tests judge it.
  static Wide Ratio(const Matrix& error, Wide scale);
  // |b - a x| / (|a| |x| eps).
  Wide SolveRatio(const Matrix& a, const Matrix& x, const Matrix& b) const;
  // |I - q^H q| / (rows unit).
  static Wide OrthogonalityRatio(const Matrix& q, Wide unit);

  // Right-hand sides whose solutions are random, and so in range.
  Matrices RightHandSides(const Matrices& a, int64_t columns);

  Generator make{GetParam()};
};

// LAPACK's own thresholds.
inline constexpr Wide kThreshold = 30;
inline constexpr Wide kEighThreshold = 60;
inline constexpr Wide kEigThreshold = 20;
inline constexpr Wide kSvdThreshold = 50;
inline constexpr Number kNan(std::numeric_limits<Wide>::quiet_NaN(),
                             std::numeric_limits<Wide>::quiet_NaN());

}  // namespace linalgd::test

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LINALGD_BACKEND_SUITE(Suite)                                                            \
  using Suite = BackendTest;                                                                    \
  INSTANTIATE_TEST_SUITE_P(                                                                     \
      , Suite,                                                                                  \
      testing::Values(DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128), \
      [](const auto& instance) { return std::string(Name(instance.param)); })
// NOLINTEND(bugprone-macro-parentheses)
