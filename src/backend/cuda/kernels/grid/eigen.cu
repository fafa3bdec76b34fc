#include "backend/cuda/kernels/geev_risks.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/spectral.h"
#include "backend/routines/families/eigen.h"

LINALGD_INSTANTIATE_FAMILY(EigenRoutine);

namespace linalgd::cuda {

// It looks at each row and each column, without the diagonal. In a link, one entry dwarfs all the
// others. In a flat line, most are as large as the largest.
template <class T>
std::vector<GeevRisk> GeevRisks<T>::Find(Context& context, Stack<T> a) {
  constexpr int64_t kFewestLines = 8;
  Device device(context);
  const Infos lines = routines::NewStack<int32_t>(device, a.count * a.rows * 2, 1);
  device.ForEach(a.count, a.rows, 2, [=] __device__(int64_t b, int64_t line, int64_t is_column) {
    Real<T> largest = 0;
    Real<T> second = 0;
    int64_t ties = 0;
    for (int64_t k = 0; k < a.rows; ++k) {
      const Real<T> size = k == line ? 0 : LargerPart(is_column ? a(b, k, line) : a(b, line, k));
      ties = size > largest ? 1 : ties + (size == largest && size > 0 ? 1 : 0);
      second = std::fmax(second, std::fmin(largest, size));
      largest = std::fmax(largest, size);
    }
    GeevRisk risk = 2 * ties > a.rows ? GeevRisk::kDrift : GeevRisk::kNone;
    if (second < largest * kEpsilon<T>) risk = GeevRisk::kFault;
    lines((((b * 2) + is_column) * a.rows) + line) = static_cast<int32_t>(risk);
  });
  const std::vector<int32_t> found = routines::Fetch(device, lines);
  std::vector<GeevRisk> risks(a.count);
  for (int64_t b = 0; b < a.count; ++b) {
    const auto first = found.begin() + (b * 2 * a.rows);
    for (const GeevRisk risk : {GeevRisk::kDrift, GeevRisk::kFault}) {
      if (std::count(first, first + (2 * a.rows), static_cast<int32_t>(risk)) >= kFewestLines) {
        risks[b] = risk;
      }
    }
  }
  return risks;
}

template <class T>
bool GeevRisks<T>::Avoid(Context& context, Stack<T> a, Stack<T> w, Stack<T> v, Infos infos) {
  using C = Complex<Real<T>>;
  Device device(context);
  const Stack<C> values = routines::NewStack<C>(device, a.count, a.rows);
  const Stack<C> vectors = v ? routines::NewStack<C>(device, a.count, a.rows, a.rows) : Stack<C>();
  if (!TryEig<T>(context, {a, values, vectors, infos, context.sweep_limit()})) return false;
  device.ForEach(w.count, w.rows, w.cols, [=] __device__(int64_t b, int64_t k, int64_t part) {
    w(b, k, part) = part == 0 ? Convert<T>(values(b, k)) : T(values(b, k).im);
  });
  // In a real matrix, the second of a conjugate pair has the negative part.
  device.ForEach(v.count, v.rows, v.cols, [=] __device__(int64_t b, int64_t i, int64_t j) {
    const C entry = vectors(b, i, j);
    v(b, i, j) = !kIsComplex<T> && values(b, j).im < 0 ? T(-entry.im) : Convert<T>(entry);
  });
  return true;
}

LINALGD_INSTANTIATE(GeevRisks);

}  // namespace linalgd::cuda
