#include <mutex>
#include <optional>

#include "backend/cuda/discovery.h"
#include "backend/cuda/libraries.h"
#include "backend/cuda/vendor.h"

namespace linalgd::cuda {
namespace {

constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;

// syevBatched asks for up to a third of a MiB for each matrix, however small.
constexpr int64_t kMostEighMatrices = 4096;

// It takes as long for two large matrices as a loop over several does. These are the rows that a
// matrix may have for each matrix in the batch.
constexpr int64_t kEighRowsPerMatrix = 160;

cusolverEigMode_t Job(bool vectors) {
  return vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

// One for all four types.
std::mutex& GeevTurn() {
  static std::mutex turn;
  return turn;
}

}  // namespace

template <class T>
void Eigensolvers<T>::Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos) {
  const int64_t n = a.rows;
  if (a.count > 1 && n <= a.count * kEighRowsPerMatrix &&
      n * n * int64_t{sizeof(T)} <= std::numeric_limits<int32_t>::max() / 2) {
    BatchedHeevd(a, w, vectors, infos);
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
                           work.host_bytes, infos.Matrix(b)),
          "syevd");
  }
}

template <class T>
void Eigensolvers<T>::BatchedHeevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos) {
  const cusolverEigMode_t job = Job(vectors);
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
                                 work->host, work->host_bytes, infos.Matrix(first), count),
          "syevBatched");
  };
  InBatches(a, run, kMostEighMatrices);
}

template <class T>
void Eigensolvers<T>::Geev(Stack<T> a, Stack<T> w, Stack<T> v, Infos infos,
                           const std::vector<bool>& skipped) {
  // Before 12.0.4 it races between threads, even with a handle for each.
  static const bool kRaces = SolverVersion() < std::array{12, 0, 4};
  std::unique_lock one_at_a_time(GeevTurn(), std::defer_lock);
  if (kRaces) one_at_a_time.lock();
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
    if (skipped[b]) continue;
    Check(cusolverDnXgeev(solver, params, Job(false), right, n, kType, a.Matrix(b), n, kType,
                          w.Matrix(b), kType, nullptr, n, kType, v ? v.Matrix(b) : nullptr, n,
                          kType, work.device, work.device_bytes, work.host, work.host_bytes,
                          infos.Matrix(b)),
          "geev");
  }
  if (kRaces) Check(cudaStreamSynchronize(context_.stream()), "geev");
}

// gesvdp and gesvda are faster, but inaccurate on ill-conditioned matrices.
template <class T>
void Eigensolvers<T>::Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos) {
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
                           work.host, work.host_bytes, infos.Matrix(b)),
          "gesvd");
  }
}

LINALGD_INSTANTIATE(Eigensolvers);

}  // namespace linalgd::cuda
