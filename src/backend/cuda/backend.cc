#include "backend/backend.h"

#include <cstdlib>
#include <limits>
#include <new>

#include "backend/cuda/classify.h"
#include "backend/cuda/context.h"
#include "backend/cuda/discovery.h"
#include "backend/cuda/kernels/faults.h"
#include "backend/cuda/paths.h"
#include "base/text.h"

namespace linalgd {
namespace cuda {
namespace {

// Three for bulk work, so that copy-in, computing and copy-out overlap, and two that the scheduler
// keeps for small calls and short pieces.
constexpr int kLanes = 5;

// Up to here, kernels that reach across the bus finish sooner than copies that must be queued.
constexpr int64_t kLargestDirectBytes = int64_t{64} << 10;

// Pinning pays only for memory that is used again, and a huge segment seldom is.
constexpr size_t kLargestPinnedBytes = size_t{1} << 30;

bool Supports(cudaDeviceAttr attribute, int device) { return Attribute(attribute, device) != 0; }

void Select(int device) { Check(cudaSetDevice(device), "cudaSetDevice"); }

bool WritesToHost(const Problem& problem, const Buffers& buffers) {
  for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) {
    if (problem.BytesOf(tensor) > 0 && !buffers.stays.at(tensor)) return true;
  }
  return false;
}

class CudaLane : public Lane {
 public:
  CudaLane(int device, const BackendOptions& options)
      : device_(device),
        reaches_host_(Supports(cudaDevAttrCanUseHostPointerForRegisteredMem, device)),
        context_(options) {}

  Findings Run(const Problem& problem, const Buffers& buffers, const Attempt& attempt) override {
    Select(device_);
    Findings findings;
    try {
      findings = ComputeWithCopies(problem, buffers, attempt);
    } catch (const BackendError& error) {
      if (!error.fatal()) Finish();
      throw;
    } catch (const std::bad_alloc&) {
      Finish();
      throw BackendError(Trouble::kOutOfMemory, "the worker is out of host memory");
    }
    // A later step's copy from memory that is not pinned need not wait for this one's copy to it.
    const bool is_in_order = buffers.pinned || !WritesToHost(problem, buffers);
    if (!attempt.may_lag || !is_in_order || !findings.missed.empty() || !findings.unsolved.empty())
      Finish();
    return findings;
  }

  void Wait() override {
    Select(device_);
    Finish();
  }

  void Fill(std::byte* device, std::span<const std::byte> host) override {
    Select(device_);
    maps_.Launch();
    context_.CopyAsync(device, host.data(), host.size());
    Finish();
  }

  void Fetch(std::span<std::byte> host, const std::byte* device) override {
    Select(device_);
    maps_.Launch();
    context_.Download(host.data(), device, host.size());
  }

  void Inject(Injection injection) override {
    Select(device_);
    LaunchFault(context_, injection);
    Finish();
  }

 private:
  void Finish() {
    maps_.Launch();
    context_.Finish();
  }

  Findings ComputeWithCopies(const Problem& problem, const Buffers& buffers, Attempt attempt) {
    // A check would read across the bus again and again, and so would a view that broadcasts.
    const bool direct = buffers.pinned && reaches_host_ && problem.bytes() <= kLargestDirectBytes &&
                        attempt.checking.coverage < Coverage::kSample &&
                        problem.kind.array.count() <= kLargestDirectBytes;
    PerTensor<std::byte*> device = buffers.on_device;
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      std::byte*& place = device.at(tensor);
      if (place != nullptr || problem.kind.matrices.at(tensor).dtype == DType::kNone) continue;
      std::byte* host = buffers.tensors.at(tensor);
      place = direct ? host : context_.Allocate(problem.BytesOf(tensor));
      if (!direct && tensor < kFirstOutput)
        context_.CopyAsync(place, host, problem.BytesOf(tensor));
    }
    attempt.may_lag &= !WritesToHost(problem, buffers);
    Findings findings = ComputeStep(context_, maps_, problem, buffers.mix, device, attempt);
    for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) {
      std::byte* host = buffers.tensors.at(tensor);
      if (device.at(tensor) == host || buffers.stays.at(tensor)) continue;
      context_.CopyAsync(host, device.at(tensor), problem.BytesOf(tensor));
    }
    return findings;
  }

  int device_;
  bool reaches_host_;
  Context context_;
  MapChain maps_{context_};
};

// Indices can differ between processes, and shift when a card drops off the bus. UUIDs cannot.
Gpu Choose(const std::string& uuid) {
  std::string why = "See nvidia-smi, and the kernel's log for Xid errors";
  try {
    for (const Gpu& gpu : FindGpus()) {
      if (uuid.empty() || gpu.uuid == uuid) return gpu;
    }
  } catch (const std::runtime_error& error) {
    if (uuid.empty()) throw;
    why = error.what();
  }
  // The server has the UUID from our own list, so the GPU was there when it started.
  throw std::runtime_error(
      Cat("the GPU ", uuid, " is not visible any more. A container can lose ",
          "its GPUs when the host's systemd reloads, and then needs a restart. ", why));
}

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(const BackendOptions& options)
      : gpu_(Choose(options.uuid)), options_(options) {
    Select(gpu_.index);
    if (Supports(cudaDevAttrMemoryPoolsSupported, gpu_.index)) SetUpPool();
    allocating_ = NewStream();
  }

  BackendInfo info() const override {
    return {kLanes, gpu_.model, DriverVersion(), LibraryVersions(), true};
  }

  std::unique_ptr<Lane> MakeLane() override {
    Select(gpu_.index);
    return std::make_unique<CudaLane>(gpu_.index, options_);
  }

  bool pins_read_only() const override {
    return Supports(cudaDevAttrHostRegisterReadOnlySupported, gpu_.index);
  }

  bool Pin(std::span<std::byte> memory, bool read_only) override {
    if (memory.size() > kLargestPinnedBytes) return false;
    Select(gpu_.index);
    const unsigned flags = cudaHostRegisterMapped | (read_only ? cudaHostRegisterReadOnly : 0);
    if (cudaHostRegister(memory.data(), memory.size(), flags) == cudaSuccess) return true;
    cudaGetLastError();
    return false;
  }

  void Unpin(std::byte* memory) noexcept override {
    cudaSetDevice(gpu_.index);
    cudaHostUnregister(memory);
  }

  std::shared_ptr<std::byte> Allocate(int64_t bytes) override {
    Select(gpu_.index);
    void* memory = nullptr;
    try {
      memory = AllocateOnDevice(bytes, allocating_.get(), pooled());
    } catch (const BackendError& error) {
      if (error.fatal()) throw;
      return nullptr;
    }
    // After this, any stream may use it.
    Check(cudaStreamSynchronize(allocating_.get()), "cudaStreamSynchronize");
    return {static_cast<std::byte*>(memory), [this](std::byte* unused) {
              cudaSetDevice(gpu_.index);
              pooled() ? cudaFreeAsync(unused, allocating_.get()) : cudaFree(unused);
            }};
  }

  void ReleaseCache() override {
    if (!pooled()) return;
    Select(gpu_.index);
    Check(cudaStreamSynchronize(allocating_.get()), "cudaStreamSynchronize");
    Check(cudaMemPoolTrimTo(pool_, 0), "cudaMemPoolTrimTo");
  }

  MemoryUse memory_use() override {
    Select(gpu_.index);
    size_t free = 0;
    size_t total = 0;
    Check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return {static_cast<int64_t>(total), static_cast<int64_t>(total - free)};
  }

 private:
  void SetUpPool() {
    Check(cudaDeviceGetDefaultMemPool(&pool_, gpu_.index), "cudaDeviceGetDefaultMemPool");
    // The pool keeps what was freed until ReleaseCache(), and makes no lane wait for another.
    uint64_t keep = std::numeric_limits<uint64_t>::max();
    int allowed = 0;
    Check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep), "cudaMemPoolSet");
    Check(cudaMemPoolSetAttribute(pool_, cudaMemPoolReuseAllowInternalDependencies, &allowed),
          "cudaMemPoolSet");
  }

  bool pooled() const { return pool_ != nullptr; }

  Gpu gpu_;
  BackendOptions options_;
  cudaMemPool_t pool_ = nullptr;
  std::shared_ptr<CUstream_st> allocating_;
};

// The environment must not trade precision for speed behind our back.
void ForbidReducedPrecision() {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing else reads the environment this early.
  setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
  unsetenv("CUBLAS_EMULATE_SINGLE_PRECISION");
  unsetenv("CUBLAS_EMULATE_DOUBLE_PRECISION");
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace
}  // namespace cuda

std::unique_ptr<Backend> MakeBackend(const BackendOptions& options) {
  cuda::ForbidReducedPrecision();
  return std::make_unique<cuda::CudaBackend>(options);
}

std::string ListDevices() {
  const std::vector<cuda::Gpu> gpus = cuda::FindGpus();
  std::string text = Cat("driver\t", cuda::DriverVersion(), "\nruntime\t", cuda::RuntimeVersion(),
                         "\nlibraries\t", cuda::LibraryVersions(), '\n');
  for (const cuda::Gpu& gpu : gpus) {
    text += Cat("device\t", gpu.index, '\t', gpu.uuid, '\t', gpu.model,
                gpu.exclusive ? "\texclusive\n" : "\n");
  }
  return text;
}

}  // namespace linalgd
