#include "client/cli/workload.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "base/text.h"
#include "client/cli/formats/array.h"
#include "client/cli/operands.h"
#include "ops/operation.h"

namespace linalgd::cli {
namespace {

using formats::Number;

// With `dominant`, either triangle is that of a positive definite matrix.
Tensor RandomMatrices(const Shape& shape, bool dominant, std::minstd_rand& random) {
  const int64_t rows = shape[shape.size() - 2];
  const int64_t cols = shape.back();
  std::vector<double> values(Product(shape));
  for (double& value : values)
    value = (static_cast<double>(random()) / std::minstd_rand::max()) - 0.5;
  for (int64_t first = 0; dominant && first < std::ssize(values); first += rows * cols) {
    for (int64_t k = 0; k < std::min(rows, cols); ++k) values[first + (k * (cols + 1))] += cols + k;
  }
  return {shape, std::move(values)};
}

template <class T, class Entry>
Tensor Vectors(Shape shape, int64_t length, Entry entry) {
  shape.pop_back();
  shape.back() = length;
  std::vector<T> values(Product(shape));
  for (int64_t k = 0; k < std::ssize(values); ++k) values[k] = static_cast<T>(entry(k % length));
  return {shape, std::move(values)};
}

double Epsilon(v1::DType dtype) {
  return RealOf(static_cast<DType>(dtype)) == DType::kFloat32 ? 0x1p-23 : 0x1p-52;
}

Number At(const Tensor& tensor, int64_t k) {
  return formats::ArrayView{{static_cast<DType>(tensor.dtype()), {}}, tensor.bytes().data()}.At(k);
}

}  // namespace

Request MakeWorkload(const std::string& name, const Shape& shape, const std::string& dtype,
                     int64_t columns) {
  const Operation* operation = FindOperation(name);
  if (operation == nullptr || operation->op == Op::kArray)
    throw std::invalid_argument(Cat("there is no operation ", Excerpt(name)));
  if (shape.size() < 2 || std::ranges::min(shape) < 1 || !Fits({DType::kFloat64, shape})) {
    throw std::invalid_argument("--shape needs two or more positive axes, such as 1000,8,8");
  }
  Request request;
  v1::ComputeRequest::GetReflection()->MutableMessage(
      &request.header, v1::ComputeRequest::descriptor()->FindFieldByName(name));
  if (operation->op == Op::kSolveTriangular)
    request.header.mutable_solve_triangular()->set_upper(false);
  if (operation->op == Op::kPowh) request.header.mutable_powh()->set_p(0.5);
  if (operation->op == Op::kSum) request.header.mutable_sum()->set_axis(-1);

  const int64_t rows = shape[shape.size() - 2];
  Shape other = shape;
  if (operation->op != Op::kAdd) other.back() = columns;
  if (operation->op == Op::kMatmul) other[shape.size() - 2] = shape.back();
  const auto type = static_cast<v1::DType>(TypeNamed(dtype));
  std::minstd_rand random(1);
  for (const auto& [operand, role, reads_views] : operation->operands) {
    if (role == Role::kOptional) continue;
    Tensor tensor;
    if (role == Role::kPivots) {
      tensor = Vectors<int32_t>(shape, rows, [](int64_t k) { return k + 1; });
    } else if (role == Role::kVector) {
      tensor =
          Vectors<double>(shape, std::min(rows, shape.back()), [&](int64_t) { return 1.0 / rows; });
    } else {
      tensor = RandomMatrices(request.operands.empty() ? shape : other, operation->op != Op::kSolve,
                              random);
    }
    request.operands.emplace(operand, role == Role::kPivots ? tensor : tensor.As(type));
  }
  return request;
}

void CheckResidual(const Request& request, const Result& result) {
  if (!request.header.has_solve()) return;
  const Tensor& a = request.operands.at("a");
  const Tensor& b = request.operands.at("b");
  const Tensor& x = result["x"];
  const int64_t n = a.shape().back();
  const int64_t columns = b.shape().back();
  for (int64_t row = 0; row < Product(a.shape()) / n; ++row) {
    for (int64_t j = 0; j < columns; ++j) {
      Number residual = At(b, (row * columns) + j);
      double row_norm = 0;
      double x_norm = 0;
      for (int64_t k = 0; k < n; ++k) {
        const Number entry = At(a, (row * n) + k);
        const Number unknown = At(x, (((row / n * n) + k) * columns) + j);
        residual -= entry * unknown;
        row_norm += std::abs(entry.real());
        x_norm = std::max(x_norm, std::abs(unknown.real()));
      }
      // LAPACK's threshold.
      if (std::abs(residual) <= 30 * Epsilon(a.dtype()) * row_norm * x_norm) continue;
      throw std::runtime_error(
          Cat("a wrong answer: matrix ", row / n, " has the residual ", std::abs(residual)));
    }
  }
}

void CheckAgreement(const Request& request, const Result& first, const Result& later) {
  for (const auto& [name, expected] : first.outputs) {
    const Tensor& got = later[name];
    if (std::memcmp(got.bytes().data(), expected.bytes().data(), expected.bytes().size()) == 0)
      continue;
    if (request.header.has_solve()) {
      CheckResidual(request, later);
      return;
    }
    const bool any_sign = name == "eigenvectors" || name == "u" || name == "vh";
    for (int64_t k = 0; k < Product(expected.shape()); ++k) {
      const Number was = At(expected, k);
      const Number is = At(got, k);
      const double error = any_sign ? std::abs(std::abs(is) - std::abs(was)) : std::abs(is - was);
      if (error <= std::sqrt(Epsilon(got.dtype())) * (1 + std::abs(was))) continue;
      throw std::runtime_error(
          Cat("a wrong answer: entry ", k, " of `", name, "` was ", was, " and is now ", is));
    }
  }
}

}  // namespace linalgd::cli
