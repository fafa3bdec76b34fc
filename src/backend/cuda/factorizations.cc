#include "backend/cuda/kernels/unblocked.h"
#include "backend/cuda/libraries.h"
#include "backend/cuda/vendor.h"

namespace linalgd::cuda {
namespace {

// A batched routine gives each matrix a small part of the device, so it needs many of them. These
// are the rows that a matrix may have for each matrix in the batch.
constexpr int64_t kLuRowsPerMatrix = 64;
constexpr int64_t kCholeskyRowsPerMatrix = 128;
constexpr int64_t kQrRowsPerMatrix = 16;

// One block of threads is quicker on so small a matrix than cuSOLVER's many launches.
constexpr int64_t kSmallQrEntries = 1024;
// Beyond this, matrix products beat a pass over the matrix for each step.
constexpr int kMostUnblockedLuSteps = 128;

template <class T>
bool WorthBatching(const Stack<T>& a, int64_t rows_per_matrix) {
  return a.count > 1 && a.rows <= a.count * rows_per_matrix;
}

}  // namespace

template <class T>
bool Factorizations<T>::Getrf(Stack<T> a, Stack<int32_t> pivots, Status status) {
  // cuSOLVER before 13.4 Update 1 overflows while it exchanges the rows of such a matrix.
  if (a.rows * a.cols > std::numeric_limits<int32_t>::max()) return false;
  const int m = Narrow(a.rows);
  const int n = Narrow(a.cols);

  if (WorthBatching(a, kLuRowsPerMatrix)) {
    // getrfBatched takes only square matrices, and in cuBLAS 13.1 it calls a complex pivot zero if
    // its square underflows.
    if (m != n || kIsComplex<T>) {
      if (std::min(m, n) > kMostUnblockedLuSteps) return false;
      Unblocked<T>::Getrf(context_, a, pivots, status);
      return true;
    }
    constexpr auto kBatched =
        Pick<T>(cublasSgetrfBatched, cublasDgetrfBatched, cublasCgetrfBatched, cublasZgetrfBatched);
    auto** each = Addresses(context_, a);
    InBatches(a, [&](int64_t first, int count) {
      Check(kBatched(context_.blas(), n, each + first, m, pivots.Matrix(first),
                     status.Matrix(first), count),
            "getrfBatched");
    });
    return true;
  }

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
                  status.Matrix(b)),
          "getrf");
  }
  return true;
}

template <class T>
void Factorizations<T>::Potrf(Stack<T> a, Status status) {
  constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;
  cusolverDnHandle_t solver = context_.solver();
  const int n = Narrow(a.rows);
  if (WorthBatching(a, kCholeskyRowsPerMatrix)) {
    constexpr auto kBatched = Pick<T>(cusolverDnSpotrfBatched, cusolverDnDpotrfBatched,
                                      cusolverDnCpotrfBatched, cusolverDnZpotrfBatched);
    auto** each = Addresses(context_, a);
    InBatches(a, [&](int64_t first, int count) {
      Check(kBatched(solver, kLower, n, each + first, n, status.Matrix(first), count),
            "potrfBatched");
    });
    return;
  }

  cusolverDnParams_t params = context_.solver_params();
  const Workspace work(context_, "potrf_bufferSize", [&](size_t* device, size_t* host) {
    return cusolverDnXpotrf_bufferSize(solver, params, kLower, n, kDataType<T>, a.data, n,
                                       kDataType<T>, device, host);
  });
  for (int64_t b = 0; b < a.count; ++b) {
    Check(cusolverDnXpotrf(solver, params, kLower, n, kDataType<T>, a.Matrix(b), n, kDataType<T>,
                           work.device, work.device_bytes, work.host, work.host_bytes,
                           status.Matrix(b)),
          "potrf");
  }
}

template <class T>
void Factorizations<T>::Geqrf(Stack<T> a, Stack<T> tau) {
  const int m = Narrow(a.rows);
  const int n = Narrow(a.cols);
  // Not geqrfBatched: in cuBLAS 13.1 its norms underflow, and even a matrix of ones then gets a Q
  // that is far from orthogonal.
  if (a.rows * a.cols <= kSmallQrEntries || WorthBatching(a, kQrRowsPerMatrix)) {
    Unblocked<T>::Geqrf(context_, a, tau);
    return;
  }

  constexpr cudaDataType kType = kDataType<T>;
  cusolverDnHandle_t solver = context_.solver();
  cusolverDnParams_t params = context_.solver_params();
  const Workspace work(context_, "geqrf_bufferSize", [&](size_t* device, size_t* host) {
    return cusolverDnXgeqrf_bufferSize(solver, params, m, n, kType, a.data, m, kType, tau.data,
                                       kType, device, host);
  });
  int* bad_argument = NewArray<int>(context_, 1);
  for (int64_t b = 0; b < a.count; ++b) {
    Check(
        cusolverDnXgeqrf(solver, params, m, n, kType, a.Matrix(b), m, kType, tau.Matrix(b), kType,
                         work.device, work.device_bytes, work.host, work.host_bytes, bad_argument),
        "geqrf");
  }
}

LINALGD_INSTANTIATE(Factorizations);

}  // namespace linalgd::cuda
