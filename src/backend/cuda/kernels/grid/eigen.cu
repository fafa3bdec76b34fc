#include "backend/cuda/kernels/cycles.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/routines/families/eigen.h"

LINALGD_INSTANTIATE_FAMILY(EigenRoutine);

namespace linalgd::cuda {

// A link is a row or a column in which one entry off the diagonal dwarfs all the others.
template <class T>
std::vector<bool> Cycles<T>::Find(Context& context, Stack<T> a) {
  constexpr int32_t kFewestLinks = 8;
  Device device(context);
  const Status links = routines::NewStatus(device, a.count);
  const Stack<int32_t> is_link = routines::NewStack<int32_t>(device, a.count, a.rows, 2);
  device.ForEach(a.count, a.rows, 2, [=] __device__(int64_t b, int64_t line, int64_t is_column) {
    Real<T> largest = 0;
    Real<T> second = 0;
    for (int64_t k = 0; k < a.rows; ++k) {
      const Real<T> size = k == line ? 0 : LargerPart(is_column ? a(b, k, line) : a(b, line, k));
      second = std::fmax(second, std::fmin(largest, size));
      largest = std::fmax(largest, size);
    }
    is_link(b, line, is_column) = second < largest * kEpsilon<T> ? 1 : 0;
  });
  device.Reduce(
      a.count, 2 * a.rows, 0, [=] LINALGD_HD(int64_t b, int64_t k) { return is_link.Matrix(b)[k]; },
      Plus(), [=] LINALGD_HD(int64_t b, int32_t count) { links(b) = count; });
  std::vector<bool> found;
  for (const int32_t count : routines::Fetch(device, links)) found.push_back(count >= kFewestLinks);
  return found;
}

LINALGD_INSTANTIATE(Cycles);

}  // namespace linalgd::cuda
