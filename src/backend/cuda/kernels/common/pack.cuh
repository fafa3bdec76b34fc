#pragma once

namespace linalgd::cuda {

// As many entries as one instruction moves.
template <class T>
struct alignas(16) Pack {
  static constexpr int kSize = 16 / sizeof(T);
  T at[kSize];
};

template <class T>
__device__ Pack<T>& PackAt(T* first) {
  return *reinterpret_cast<Pack<T>*>(first);
}

// N entries in shared memory, which move to and from registers a pack at a time. Loops around these
// methods must be unrolled, so that the callers' arrays stay in registers.
template <class T, int N>
struct PackedLine {
  static constexpr int kPack = Pack<T>::kSize;

  // The spare pack spreads neighbouring lines over the banks, and has room for one more entry.
  Pack<T> packs[(N / kPack) + 1];

  __device__ T& operator[](int j) { return packs[j / kPack].at[j % kPack]; }

  // Calls visit(j, entry) for entries first..last.
  template <class Visit>
  __device__ void Scan(int first, int last, Visit visit) const {
#pragma unroll
    for (int p = 0; p < N / kPack; ++p) {
      if (p < first / kPack || p * kPack > last) continue;
      const Pack<T> pack = packs[p];
#pragma unroll
      for (int k = 0; k < kPack; ++k) {
        const int j = (p * kPack) + k;
        if (j >= first && j <= last) visit(j, pack.at[k]);
      }
    }
  }
  __device__ void Read(T (&line)[N]) const {
    Scan(0, N - 1, [&](int j, T entry) { line[j] = entry; });
  }
  // The packs that hold entries first..last.
  __device__ void Write(const T (&line)[N], int first = 0, int last = N - 1) {
#pragma unroll
    for (int p = 0; p < N / kPack; ++p) {
      if (p < first / kPack || p * kPack > last) continue;
      Pack<T> pack;
#pragma unroll
      for (int k = 0; k < kPack; ++k) pack.at[k] = line[(p * kPack) + k];
      packs[p] = pack;
    }
  }
};

}  // namespace linalgd::cuda
