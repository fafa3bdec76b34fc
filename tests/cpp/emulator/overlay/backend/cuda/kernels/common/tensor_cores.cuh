// Takes the place of the file of this name in src/.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "backend/cuda/context.h"
#include "tests/cpp/emulator/threads.h"

namespace linalgd::cuda {

template <class T>
inline constexpr bool kHasTensorCores = std::is_same_v<T, double>;

inline bool UsesTensorCores(const Context& context) { return context.is_hopper(); }

// What a lane has of two factors, for kDepth of the terms in four.
template <int kDepth>
struct LaneFactors {
  double upper_a[kDepth];
  double lower_a[kDepth];
  double b[kDepth];

  // Waits for the warp.
  void AddProducts(double* upper_sums, double* lower_sums) const {
    // A lane may give its next factors before the others have read the last.
    static LaneFactors given[2][emulator::kLanes];
    static unsigned turns[emulator::kLanes];
    const unsigned lane = emulator::place.thread.x % emulator::kLanes;
    LaneFactors* all = given[turns[lane]++ % 2];
    all[lane] = *this;
    emulator::Wait(emulator::Barrier::kShuffle);
    for (unsigned k = 0; k < 4 * kDepth; ++k) {
      const LaneFactors& left = all[(lane / 4 * 4) + (k % 4)];
      for (unsigned j = 0; j < 2; ++j) {
        const double right = all[(((lane % 4 * 2) + j) * 4) + (k % 4)].b[k / 4];
        upper_sums[j] += left.upper_a[k / 4] * right;
        lower_sums[j] += left.lower_a[k / 4] * right;
      }
    }
  }
};

inline void AddOnTensorCores(double upper_a, double lower_a, double b, double* upper_sums,
                             double* lower_sums) {
  LaneFactors<1>{{upper_a}, {lower_a}, {b}}.AddProducts(upper_sums, lower_sums);
}

inline void AddOnTensorCores(double a, double b, double* sums) {
  double unused[2] = {};
  AddOnTensorCores(a, 0, b, sums, unused);
}

// As the hardware does, it truncates the factors and the sums.
inline void AddShortOnTensorCores(const float (&a)[4], float upper_b, float lower_b,
                                  float (&sums)[4]) {
  const auto cut = [](float x) {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(x) >> 13 << 13);
  };
  double wide[4] = {sums[0], sums[1], sums[2], sums[3]};
  LaneFactors<2>{{cut(a[0]), cut(a[2])}, {cut(a[1]), cut(a[3])}, {cut(upper_b), cut(lower_b)}}
      .AddProducts(wide, wide + 2);
  for (int k = 0; k < 4; ++k)
    sums[k] =
        static_cast<float>(std::bit_cast<double>(std::bit_cast<uint64_t>(wide[k]) >> 29 << 29));
}

}  // namespace linalgd::cuda
