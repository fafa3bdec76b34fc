#include "linalgd/operations.h"

namespace linalgd::op {
namespace {

using Header = v1::ComputeRequest;
using Operands = decltype(Request::operands);

// `set` is given the operation's message.
template <class Message, class Set>
Request Make(Message* (Header::*choose)(), Operands operands, Set set) {
  Request request{std::move(operands), {}};
  set(*(request.header.*choose)());
  return request;
}

template <class Message>
Request Make(Message* (Header::*choose)(), Operands operands) {
  return Make(choose, std::move(operands), [](Message&) {});
}

auto Upper(bool upper) {
  return [upper](auto& message) { message.set_upper(upper); };
}

template <class Message>
void SetRcond(Message& message, std::optional<double> rcond) {
  if (rcond) message.set_rcond(*rcond);
}

template <class Message>
void SetAlpha(Message& message, std::complex<double> alpha) {
  message.set_alpha(alpha.real());
  message.set_alpha_imag(alpha.imag());
}

// A complex factor makes the whole call complex.
Tensor ForFactor(Tensor a, bool complex) {
  if (!complex || a.dtype() == v1::DTYPE_COMPLEX64) return a;
  return a.As(a.dtype() == v1::DTYPE_FLOAT32 ? v1::DTYPE_COMPLEX64 : v1::DTYPE_COMPLEX128);
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): a tensor is a handle.

Request Solve(Tensor a, Tensor b, bool vector) {
  return Make(&Header::mutable_solve, {{"a", a}, {"b", b}}, [&](auto& m) { m.set_vector(vector); });
}

Request Inv(Tensor a) { return Make(&Header::mutable_inv, {{"a", a}}); }

Request Det(Tensor a) { return Make(&Header::mutable_det, {{"a", a}}); }

Request Slogdet(Tensor a) { return Make(&Header::mutable_slogdet, {{"a", a}}); }

Request Cholesky(Tensor a, bool upper) {
  return Make(&Header::mutable_cholesky, {{"a", a}}, Upper(upper));
}

Request CholeskySolve(Tensor factor, Tensor b, bool upper, bool vector) {
  return Make(&Header::mutable_cholesky_solve, {{"factor", factor}, {"b", b}}, [&](auto& m) {
    m.set_upper(upper);
    m.set_vector(vector);
  });
}

Request CholeskyInverse(Tensor factor, bool upper) {
  return Make(&Header::mutable_cholesky_inverse, {{"factor", factor}}, Upper(upper));
}

Request LuFactor(Tensor a, bool pivot) {
  return Make(&Header::mutable_lu_factor, {{"a", a}}, [&](auto& m) { m.set_no_pivot(!pivot); });
}

Request LuSolve(Tensor lu, Tensor pivots, Tensor b, const SolveOptions& options) {
  return Make(&Header::mutable_lu_solve, {{"lu", lu}, {"pivots", pivots}, {"b", b}}, [&](auto& m) {
    m.set_trans(options.trans);
    m.set_vector(options.vector);
  });
}

Request SolveTriangular(Tensor a, Tensor b, bool upper, const SolveOptions& options) {
  return Make(&Header::mutable_solve_triangular, {{"a", a}, {"b", b}}, [&](auto& m) {
    m.set_upper(upper);
    m.set_trans(options.trans);
    m.set_unit_diagonal(options.unit_diagonal);
    m.set_vector(options.vector);
  });
}

Request Qr(Tensor a, v1::QrMode mode) {
  return Make(&Header::mutable_qr, {{"a", a}}, [&](auto& m) { m.set_mode(mode); });
}

Request Geqrf(Tensor a) { return Make(&Header::mutable_geqrf, {{"a", a}}); }

Request Orgqr(Tensor h, Tensor tau) {
  return Make(&Header::mutable_orgqr, {{"h", h}, {"tau", tau}});
}

Request Ormqr(Tensor h, Tensor tau, Tensor c, bool left, bool adjoint) {
  return Make(&Header::mutable_ormqr, {{"h", h}, {"tau", tau}, {"c", c}}, [&](auto& m) {
    m.set_right(!left);
    m.set_adjoint(adjoint);
  });
}

Request Lstsq(Tensor a, Tensor b, std::optional<double> rcond, bool vector) {
  return Make(&Header::mutable_lstsq, {{"a", a}, {"b", b}}, [&](auto& m) {
    SetRcond(m, rcond);
    m.set_vector(vector);
  });
}

Request Eigh(Tensor a, bool upper, Tensor b) {
  return Make(&Header::mutable_eigh, {{"a", a}, {"b", b}}, Upper(upper));
}

Request Eigvalsh(Tensor a, bool upper, Tensor b) {
  return Make(&Header::mutable_eigvalsh, {{"a", a}, {"b", b}}, Upper(upper));
}

Request Eig(Tensor a) { return Make(&Header::mutable_eig, {{"a", a}}); }

Request Eigvals(Tensor a) { return Make(&Header::mutable_eigvals, {{"a", a}}); }

Request Svd(Tensor a, bool full_matrices) {
  return Make(&Header::mutable_svd, {{"a", a}}, [&](auto& m) { m.set_thin(!full_matrices); });
}

Request Svdvals(Tensor a) { return Make(&Header::mutable_svdvals, {{"a", a}}); }

Request Pinv(Tensor a, std::optional<double> rcond) {
  return Make(&Header::mutable_pinv, {{"a", a}}, [&](auto& m) { SetRcond(m, rcond); });
}

Request Matmul(Tensor a, Tensor b, const MatmulOptions& options) {
  a = ForFactor(a, options.alpha.imag() != 0 || options.beta.imag() != 0);
  return Make(&Header::mutable_matmul, {{"a", a}, {"b", b}, {"c", options.c}}, [&](auto& m) {
    m.set_trans_a(options.trans_a);
    m.set_trans_b(options.trans_b);
    SetAlpha(m, options.alpha);
    m.set_beta(options.beta.real());
    m.set_beta_imag(options.beta.imag());
  });
}

Request Add(Tensor a, Tensor b, std::complex<double> alpha) {
  return Make(&Header::mutable_add, {{"a", ForFactor(a, alpha.imag() != 0)}, {"b", b}},
              [&](auto& m) { SetAlpha(m, alpha); });
}

Request Sum(Tensor a, int axis) {
  return Make(&Header::mutable_sum, {{"a", a}}, [&](auto& m) { m.set_axis(axis); });
}

// NOLINTEND(performance-unnecessary-value-param)

}  // namespace linalgd::op
