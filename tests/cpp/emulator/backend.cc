// A backend that runs the GPU's paths and kernels on the CPU, with LAPACK for cuBLAS and cuSOLVER.
// It shows that the algorithms and their barriers are right, and nothing about nvcc or a card.
#include "backend/backend.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/lapack.h"
#include "backend/cuda/libraries.h"
#include "backend/cuda/paths.h"
#include "tests/cpp/emulator/slabs.h"

namespace linalgd {
namespace cuda {
namespace {

constexpr int kHopperSharedBytes = 227 << 10;

class EmulatedLane : public Lane {
 public:
  explicit EmulatedLane(const BackendOptions& options) : context_(options) {}

  Findings Run(const Problem& problem, const Buffers& buffers, const Attempt& attempt) override {
    PerTensor<std::byte*> places = buffers.tensors;
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      if (buffers.on_device.at(tensor) != nullptr) places.at(tensor) = buffers.on_device.at(tensor);
    }
    Findings findings = ComputeStep(context_, maps_, problem, buffers.mix, places, attempt);
    context_.Finish();
    return findings;
  }
  void Wait() override { maps_.Launch(); }
  void Fill(std::byte* device, std::span<const std::byte> host) override {
    Wait();
    std::ranges::copy(host, device);
  }
  void Fetch(std::span<std::byte> host, const std::byte* device) override {
    Wait();
    std::copy_n(device, host.size(), host.data());
  }

 private:
  Context context_;
  MapChain maps_{context_};
};

class EmulatedBackend : public Backend {
 public:
  explicit EmulatedBackend(BackendOptions options) : options_(std::move(options)) {}

  BackendInfo info() const override { return {.model = "emulator", .is_gpu = true}; }
  std::unique_ptr<Lane> MakeLane() override { return std::make_unique<EmulatedLane>(options_); }

 private:
  BackendOptions options_;
};

}  // namespace

Context::Context(const BackendOptions& options)
    : options_(options),
      shared_bytes_(options.most_shared_bytes > 0 ? options.most_shared_bytes : kHopperSharedBytes),
      is_hopper_(options.most_shared_bytes == 0),
      doubt_(std::make_shared<int32_t>(0)) {}

// The last comes first, which shows up work that counts on their order.
void Context::SideBySide(int64_t count, const std::function<void(int64_t)>& queue) {
  while (count-- > 0) queue(count);
}
std::byte* Context::Allocate(int64_t bytes) {
  const size_t size = std::max<int64_t>(bytes, 1);
  std::byte* memory = host_scratch_.emplace_back(std::make_unique<std::byte[]>(size)).get();
  std::fill_n(memory, size, std::byte{0xff});
  return memory;
}
void Context::Upload(void* device, const void* host, size_t bytes) {
  std::memcpy(device, host, bytes);
}
void Context::Download(void* host, const void* device, size_t bytes) {
  std::memcpy(host, device, bytes);
}
void Context::Synchronize() {}
void Context::Finish() { host_scratch_.clear(); }

using cpu::Lapack;

template <class T>
void Cublas<T>::Trsm(Triangle triangle, Stack<T> a, Stack<T> b) {
  context_.used_library = true;
  Lapack<T>::Trsm(triangle, a, b);
}
template <class T>
void Cublas<T>::Gemm(Transpose trans_a, Transpose trans_b, T alpha, Stack<T> a, Stack<T> b, T beta,
                     Stack<T> c) {
  context_.used_library = true;
  Lapack<T>::Gemm(trans_a, trans_b, alpha, a, b, beta, c);
}

template <class T>
bool Factorizations<T>::Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos) {
  context_.used_library = true;
  return Lapack<T>::Getrf(a, pivots, infos);
}
template <class T>
void Factorizations<T>::Potrf(Stack<T> a, Infos infos) {
  context_.used_library = true;
  Lapack<T>::Potrf(a, infos);
}
template <class T>
void Factorizations<T>::Geqrf(Stack<T> a, Stack<T> tau) {
  context_.used_library = true;
  Lapack<T>::Geqrf(a, tau);
}
template <class T>
bool Factorizations<T>::Ormqr(Stack<T> h, Stack<T> tau, Apply apply, Stack<T> c) {
  context_.used_library = true;
  return Lapack<T>::Ormqr(h, tau, apply, c);
}

template <class T>
void Eigensolvers<T>::Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos) {
  context_.used_library = true;
  Lapack<T>::Heevd(a, w, vectors, infos);
}
template <class T>
void Eigensolvers<T>::Geev(Stack<T> a, Stack<T> w, Stack<T> v, Infos infos,
                           const std::vector<bool>& /*skipped*/) {
  context_.used_library = true;
  Lapack<T>::Geev(a, w, v, infos);
}
template <class T>
void Eigensolvers<T>::Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos) {
  context_.used_library = true;
  Lapack<T>::Gesvd(a, s, u, vh, infos);
}

LINALGD_INSTANTIATE(Cublas);
LINALGD_INSTANTIATE(Factorizations);
LINALGD_INSTANTIATE(Eigensolvers);

}  // namespace cuda

std::unique_ptr<Backend> MakeBackend(const BackendOptions& options) {
  cpu::InitializeLapack();
  cuda::EmulatedUuid() = options.uuid;
  return std::make_unique<cuda::EmulatedBackend>(options);
}

std::string ListDevices() {
  return "device\t0\tGPU-00000000-0000-0000-0000-000000000000\temulator\n"
         "device\t1\tGPU-01010101-0101-0101-0101-010101010101\temulator\n";
}

}  // namespace linalgd
