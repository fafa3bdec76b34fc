#include "backend/cuda/kernels/geev_risks.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/routines/families/eigen.h"

LINALGD_INSTANTIATE_FAMILY(EigenRoutine);

namespace linalgd::cuda {

// It looks at each row and each column, without the diagonal. In a link, one entry dwarfs all the
// others.
template <class T>
std::vector<bool> GeevRisks<T>::Find(Context& context, Stack<T> a) {
  constexpr int64_t kFewestLinks = 8;
  Device device(context);
  const Infos links = routines::NewStack<int32_t>(device, a.count * a.rows * 2, 1);
  device.ForEach(a.count, a.rows, 2, [=] __device__(int64_t b, int64_t line, int64_t is_column) {
    Real<T> largest = 0;
    Real<T> second = 0;
    for (int64_t k = 0; k < a.rows; ++k) {
      const Real<T> size = k == line ? 0 : LargerPart(is_column ? a(b, k, line) : a(b, line, k));
      second = std::fmax(second, std::fmin(largest, size));
      largest = std::fmax(largest, size);
    }
    links((((b * 2) + is_column) * a.rows) + line) = second < largest * kEpsilon<T> ? 1 : 0;
  });
  const std::vector<int32_t> found = routines::Fetch(device, links);
  std::vector<bool> risky(a.count);
  for (int64_t b = 0; b < a.count; ++b) {
    const auto first = found.begin() + (b * 2 * a.rows);
    risky[b] = std::count(first, first + (2 * a.rows), 1) >= kFewestLinks;
  }
  return risky;
}

LINALGD_INSTANTIATE(GeevRisks);

}  // namespace linalgd::cuda
