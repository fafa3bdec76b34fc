#include "backend/cuda/libraries.h"
#include "backend/cuda/vendor.h"

namespace linalgd::cuda {

template <class T>
bool Factorizations<T>::Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos) {
  // cuSOLVER before 13.4 Update 1 overflows while it exchanges the rows of such a matrix.
  if (a.rows * a.cols > std::numeric_limits<int32_t>::max()) return false;
  const int m = Narrow(a.rows);
  const int n = Narrow(a.cols);

  constexpr auto kSize = Pick<T>(cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize,
                                 cusolverDnCgetrf_bufferSize, cusolverDnZgetrf_bufferSize);
  constexpr auto kSingle =
      Pick<T>(cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf);
  int length = 0;
  Check(kSize(context_.solver(), m, n, Raw(a.data), m, &length), "getrf_bufferSize");
  if (length < 0) return false;
  T* work = NewArray<T>(context_, length);
  for (int64_t b = 0; b < a.count; ++b) {
    Check(kSingle(context_.solver(), m, n, Raw(a.Matrix(b)), m, Raw(work), pivots.Matrix(b),
                  infos.Matrix(b)),
          "getrf");
  }
  return true;
}

template <class T>
void Factorizations<T>::Potrf(Stack<T> a, Infos infos) {
  constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;
  cusolverDnHandle_t solver = context_.solver();
  const int n = Narrow(a.rows);
  cusolverDnParams_t params = context_.solver_params();
  const Workspace work(context_, "potrf_bufferSize", [&](size_t* device, size_t* host) {
    return cusolverDnXpotrf_bufferSize(solver, params, kLower, n, kDataType<T>, a.data, n,
                                       kDataType<T>, device, host);
  });
  for (int64_t b = 0; b < a.count; ++b) {
    Check(cusolverDnXpotrf(solver, params, kLower, n, kDataType<T>, a.Matrix(b), n, kDataType<T>,
                           work.device, work.device_bytes, work.host, work.host_bytes,
                           infos.Matrix(b)),
          "potrf");
  }
}

template <class T>
void Factorizations<T>::Geqrf(Stack<T> a, Stack<T> tau) {
  const int m = Narrow(a.rows);
  const int n = Narrow(a.cols);
  const int64_t step = a.col_step;
  constexpr cudaDataType kType = kDataType<T>;
  cusolverDnHandle_t solver = context_.solver();
  cusolverDnParams_t params = context_.solver_params();
  const Workspace work(context_, "geqrf_bufferSize", [&](size_t* device, size_t* host) {
    return cusolverDnXgeqrf_bufferSize(solver, params, m, n, kType, a.data, step, kType, tau.data,
                                       kType, device, host);
  });
  int* bad_argument = NewArray<int>(context_, 1);
  for (int64_t b = 0; b < a.count; ++b) {
    Check(cusolverDnXgeqrf(solver, params, m, n, kType, a.Matrix(b), step, kType, tau.Matrix(b),
                           kType, work.device, work.device_bytes, work.host, work.host_bytes,
                           bad_argument),
          "geqrf");
  }
}

template <class T>
bool Factorizations<T>::Ormqr(Stack<T> h, Stack<T> tau, Apply apply, Stack<T> c) {
  constexpr auto kApplySize = Pick<T>(cusolverDnSormqr_bufferSize, cusolverDnDormqr_bufferSize,
                                      cusolverDnCunmqr_bufferSize, cusolverDnZunmqr_bufferSize);
  constexpr auto kApply =
      Pick<T>(cusolverDnSormqr, cusolverDnDormqr, cusolverDnCunmqr, cusolverDnZunmqr);
  constexpr auto kFormSize = Pick<T>(cusolverDnSorgqr_bufferSize, cusolverDnDorgqr_bufferSize,
                                     cusolverDnCungqr_bufferSize, cusolverDnZungqr_bufferSize);
  constexpr auto kForm =
      Pick<T>(cusolverDnSorgqr, cusolverDnDorgqr, cusolverDnCungqr, cusolverDnZungqr);
  // Their workspaces are counted in 32 bits, and grow with the rows.
  constexpr int64_t kMostRows = int64_t{1} << 16;
  const bool form = apply == Apply::kQToIdentity;
  if (h.map.table != nullptr || tau.map.table != nullptr || std::max(c.rows, c.cols) > kMostRows ||
      !HasShortSteps(h) || !HasShortSteps(c) || h.col_step != c.col_step) {
    return false;
  }
  cusolverDnHandle_t solver = context_.solver();
  const int m = Narrow(c.rows);
  const int n = Narrow(c.cols);
  const int k = Narrow(tau.rows);
  const int step = Narrow(c.col_step);
  const auto adjoint = kIsComplex<T> ? CUBLAS_OP_C : CUBLAS_OP_T;
  const auto op = apply == Apply::kAdjoint ? adjoint : CUBLAS_OP_N;
  int length = 0;
  Check(form ? kFormSize(solver, m, n, k, Raw(c.data), step, Raw(tau.data), &length)
             : kApplySize(solver, CUBLAS_SIDE_LEFT, op, m, n, k, Raw(h.data), step, Raw(tau.data),
                          Raw(c.data), step, &length),
        "ormqr_bufferSize");
  if (length < 0) return false;
  auto* work = Raw(NewArray<T>(context_, length));
  int* bad_argument = NewArray<int>(context_, 1);
  for (int64_t b = 0; b < c.count; ++b) {
    if (form)
      context_.CopyAsync(c.Matrix(b), h.Matrix(b), ((int64_t{k - 1} * step) + m) * sizeof(T));
    Check(form ? kForm(solver, m, n, k, Raw(c.Matrix(b)), step, Raw(tau.Matrix(b)), work, length,
                       bad_argument)
               : kApply(solver, CUBLAS_SIDE_LEFT, op, m, n, k, Raw(h.Matrix(b)), step,
                        Raw(tau.Matrix(b)), Raw(c.Matrix(b)), step, work, length, bad_argument),
          "ormqr");
  }
  return true;
}

LINALGD_INSTANTIATE(Factorizations);

}  // namespace linalgd::cuda
