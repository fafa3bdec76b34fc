// One lane's streams, library handles and scratch memory. Kernels see no more of CUDA than this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "backend/backend.h"
#include "backend/scalar.h"

// NOLINTBEGIN(readability-identifier-naming)
struct CUevent_st;
struct CUstream_st;
struct cublasContext;
struct cusolverDnContext;
struct cusolverDnParams;
// NOLINTEND(readability-identifier-naming)

namespace linalgd::cuda {

// What a block may have without asking.
inline constexpr int kSharedBytesOfEveryCard = 48 << 10;

struct Grid {
  int64_t blocks;
  int threads;
  int shared_bytes = 0;
};

// The `info` of a matrix that a fast path leaves to the fallback path. If that fails too, it
// stands, as LAPACK's code for no convergence.
inline constexpr int32_t kInfoDoubtful = 1;

// How long a kernel tries, and how it says that it gave up on a matrix.
struct SweepLimit {
  int sweeps;  // For each row.
  int32_t* doubt;

  LINALGD_HD int32_t GiveUp() const {
    *doubt = 1;
    return kInfoDoubtful;
  }
};

// It waits for no other stream.
std::shared_ptr<CUstream_st> NewStream();

// From the device's pool, in the stream's order, or else at once: some virtual GPUs have no pools.
void* AllocateOnDevice(size_t bytes, CUstream_st* stream, bool pooled);

class Context {
 public:
  // The calling thread's current device must be the lane's, here and in every method.
  explicit Context(const BackendOptions& options);

  CUstream_st* stream() const { return streams_[current_].handle.get(); }
  // Calls queue(0) to queue(count - 1), with one of a few streams current, so that the device may
  // overlap their work. All of it follows what was queued before, and precedes what is queued
  // after, even if one of them throws.
  void SideBySide(int64_t count, const std::function<void(int64_t)>& queue);
  // Handles are made on first use, since they cost time and our own kernels need none. These set
  // `used_library`.
  cublasContext* blas();
  cusolverDnContext* solver();
  cusolverDnParams* solver_params();

  // The most that a block may have.
  int64_t shared_bytes() const { return shared_bytes_; }
  bool is_hopper() const { return is_hopper_; }
  void Launch(const void* kernel, Grid grid, void** arguments);

  SweepLimit sweep_limit() const { return {options_.sweeps_per_row, doubt_.get()}; }
  // Waits for the stream, and returns whether a kernel has given up since this was last asked.
  bool TakeDoubt() {
    Synchronize();
    return std::exchange(*doubt_, 0) != 0;
  }
  // These three are of the task in hand. While the first is set, iterations are left to the
  // libraries.
  bool fallback = false;
  bool used_library = false;
  bool untrusted = false;  // As checks/inspect.h has it.

  // Device memory, and host memory for a library, until the next Finish().
  std::byte* Allocate(int64_t bytes);
  std::byte* AllocateOnHost(size_t bytes);

  void Upload(void* device, const void* host, size_t bytes);
  // Waits until the bytes have arrived.
  void Download(void* host, const void* device, size_t bytes);
  // Queues a copy in either direction.
  void CopyAsync(void* to, const void* from, size_t bytes);

  // Frees the scratch memory and waits for the stream. Throws if any queued work failed.
  void Finish();

 private:
  // A library's handle has a workspace, so streams do not share one.
  struct Stream {
    std::shared_ptr<CUstream_st> handle;
    std::shared_ptr<cublasContext> blas;
    std::shared_ptr<cusolverDnContext> solver;
  };

  void Synchronize();
  void Follow(const Stream& later, const Stream& earlier);

  BackendOptions options_;
  int64_t shared_bytes_ = 0;
  bool is_hopper_ = false;
  bool pooled_ = false;
  std::shared_ptr<int32_t> doubt_;  // In host memory that the device can reach.
  std::vector<Stream> streams_;     // The lane's own, and those that SideBySide() has added.
  size_t current_ = 0;
  std::shared_ptr<CUevent_st> event_;
  std::shared_ptr<cusolverDnParams> solver_params_;
  std::vector<void*> scratch_;
  std::vector<std::unique_ptr<std::byte[]>> host_scratch_;
};

template <class T>
T* NewArray(Context& context, int64_t length) {
  return reinterpret_cast<T*>(context.Allocate(length * int64_t{sizeof(T)}));
}

}  // namespace linalgd::cuda

// Instantiates `bool Function(Context&, const Args<T>&)` for the four types.
#define LINALGD_INSTANTIATE_KERNEL(Function, Args)               \
  template bool Function(Context&, const Args<float>&);          \
  template bool Function(Context&, const Args<double>&);         \
  template bool Function(Context&, const Args<Complex<float>>&); \
  template bool Function(Context&, const Args<Complex<double>>&)
