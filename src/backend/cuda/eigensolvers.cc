#include <optional>

#include "backend/cuda/libraries.h"
#include "backend/cuda/vendor.h"

namespace linalgd::cuda {
namespace {

constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;

// gesvdjBatched takes nothing larger.
constexpr int64_t kLargestJacobiSvd = 32;

// syevBatched asks for up to a third of a MiB for each matrix, however small.
constexpr int64_t kMostEighMatrices = 4096;

cusolverEigMode_t Job(bool vectors) {
  return vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

}  // namespace

template <class T>
void Eigensolvers<T>::Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Status status) {
  const int64_t n = a.rows;
  if (a.count > 1 && n * n * int64_t{sizeof(T)} <= std::numeric_limits<int32_t>::max() / 2) {
    BatchedHeevd(a, w, Job(vectors), status);
    return;
  }
  constexpr cudaDataType kType = kDataType<T>;
  constexpr cudaDataType kReal = kDataType<Real<T>>;
  cusolverDnHandle_t solver = context_.solver();
  cusolverDnParams_t params = context_.solver_params();
  const Workspace work(context_, "syevd_bufferSize", [&](size_t* device, size_t* host) {
    return cusolverDnXsyevd_bufferSize(solver, params, Job(vectors), kLower, n, kType, a.data, n,
                                       kReal, w.data, kType, device, host);
  });
  for (int64_t b = 0; b < a.count; ++b) {
    Check(cusolverDnXsyevd(solver, params, Job(vectors), kLower, n, kType, a.Matrix(b), n, kReal,
                           w.Matrix(b), kType, work.device, work.device_bytes, work.host,
                           work.host_bytes, status.Matrix(b)),
          "syevd");
  }
}

template <class T>
void Eigensolvers<T>::BatchedHeevd(Stack<T> a, Stack<Real<T>> w, cusolverEigMode_t job,
                                   Status status) {
  constexpr cudaDataType kType = kDataType<T>;
  constexpr cudaDataType kReal = kDataType<Real<T>>;
  cusolverDnHandle_t solver = context_.solver();
  cusolverDnParams_t params = context_.solver_params();
  const int64_t n = a.rows;
  // One workspace serves all runs of one length.
  std::optional<Workspace> work;
  int sized_for = 0;
  const auto run = [&](int64_t first, int count) {
    if (!work || count != sized_for) {
      work.emplace(context_, "syevBatched_bufferSize", [&](size_t* device, size_t* host) {
        return cusolverDnXsyevBatched_bufferSize(solver, params, job, kLower, n, kType, a.data, n,
                                                 kReal, w.data, kType, device, host, count);
      });
      sized_for = count;
    }
    Check(cusolverDnXsyevBatched(solver, params, job, kLower, n, kType, a.Matrix(first), n, kReal,
                                 w.Matrix(first), kType, work->device, work->device_bytes,
                                 work->host, work->host_bytes, status.Matrix(first), count),
          "syevBatched");
  };
  InBatches(a, run, kMostEighMatrices);
}

template <class T>
void Eigensolvers<T>::Geev(Stack<T> a, Stack<T> w, Stack<T> v, Status status) {
  constexpr cudaDataType kType = kDataType<T>;
  cusolverDnHandle_t solver = context_.solver();
  cusolverDnParams_t params = context_.solver_params();
  const int64_t n = a.rows;
  const cusolverEigMode_t right = Job(static_cast<bool>(v));
  const Workspace work(context_, "geev_bufferSize", [&](size_t* device, size_t* host) {
    return cusolverDnXgeev_bufferSize(solver, params, Job(false), right, n, kType, a.data, n, kType,
                                      w.data, kType, nullptr, n, kType, v.data, n, kType, device,
                                      host);
  });
  for (int64_t b = 0; b < a.count; ++b) {
    Check(cusolverDnXgeev(solver, params, Job(false), right, n, kType, a.Matrix(b), n, kType,
                          w.Matrix(b), kType, nullptr, n, kType, v ? v.Matrix(b) : nullptr, n,
                          kType, work.device, work.device_bytes, work.host, work.host_bytes,
                          status.Matrix(b)),
          "geev");
  }
}

// gesvdp and gesvda are faster, but inaccurate on ill-conditioned matrices.
template <class T>
void Eigensolvers<T>::Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Status status) {
  if (a.rows <= kLargestJacobiSvd) {
    BatchedGesvd(a, s, u, vh, status);
    return;
  }
  constexpr cudaDataType kType = kDataType<T>;
  constexpr cudaDataType kReal = kDataType<Real<T>>;
  cusolverDnHandle_t solver = context_.solver();
  cusolverDnParams_t params = context_.solver_params();
  const int64_t n = a.rows;
  const signed char job = u ? 'A' : 'N';
  const Workspace work(context_, "gesvd_bufferSize", [&](size_t* device, size_t* host) {
    return cusolverDnXgesvd_bufferSize(solver, params, job, job, n, n, kType, a.data, n, kReal,
                                       s.data, kType, u.data, n, kType, vh.data, n, kType, device,
                                       host);
  });
  for (int64_t b = 0; b < a.count; ++b) {
    Check(cusolverDnXgesvd(solver, params, job, job, n, n, kType, a.Matrix(b), n, kReal,
                           s.Matrix(b), kType, u ? u.Matrix(b) : nullptr, n, kType,
                           u ? vh.Matrix(b) : nullptr, n, kType, work.device, work.device_bytes,
                           work.host, work.host_bytes, status.Matrix(b)),
          "gesvd");
  }
}

template <class T>
void Eigensolvers<T>::BatchedGesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh,
                                   Status status) {
  constexpr auto kSize =
      Pick<T>(cusolverDnSgesvdjBatched_bufferSize, cusolverDnDgesvdjBatched_bufferSize,
              cusolverDnCgesvdjBatched_bufferSize, cusolverDnZgesvdjBatched_bufferSize);
  constexpr auto kRun = Pick<T>(cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched,
                                cusolverDnCgesvdjBatched, cusolverDnZgesvdjBatched);
  gesvdjInfo_t defaults = nullptr;
  Check(cusolverDnCreateGesvdjInfo(&defaults), "cusolverDnCreateGesvdjInfo");
  const Owned<gesvdjInfo_t, cusolverDnDestroyGesvdjInfo> owner(defaults);

  // The routine needs room for the vectors even when it is not asked for them.
  const int n = Narrow(a.rows);
  const cusolverEigMode_t job = Job(static_cast<bool>(u));
  const auto new_stack = [&] {
    return Stack<T>::ColumnMajor(NewArray<T>(context_, a.count * n * n), a.count, n, n);
  };
  if (!u) u = new_stack();
  const Stack<T> v = new_stack();
  InBatches(a, [&](int64_t first, int count) {
    int length = 0;
    Check(kSize(context_.solver(), job, n, n, Raw(a.data), n, s.data, Raw(u.data), n, Raw(v.data),
                n, &length, defaults, count),
          "gesvdjBatched_bufferSize");
    Check(kRun(context_.solver(), job, n, n, Raw(a.Matrix(first)), n, s.Matrix(first),
               Raw(u.Matrix(first)), n, Raw(v.Matrix(first)), n, Raw(NewArray<T>(context_, length)),
               length, status.Matrix(first), defaults, count),
          "gesvdjBatched");
  });
  if (vh) Helpers<T>::CopyAdjoint(context_, v, vh);
}

LINALGD_INSTANTIATE(Eigensolvers);

}  // namespace linalgd::cuda
