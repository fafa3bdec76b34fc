#include "backend/cuda/blocked.h"

#include <algorithm>

#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/libraries.h"

namespace linalgd::cuda {
namespace {

constexpr int64_t kNarrowestPanel = 8;
constexpr int64_t kWidestLuPanel = 32;
constexpr int64_t kWidestCholeskyPanel = 64;
// The last rows and columns of an LU are faster in one kernel than as panels and products.
constexpr int64_t kLargestLastBlock = kMostReorderedRows;

// The LU of the `width` columns from the diagonal entry `first` on, in place.
template <class T>
LuJob<T> PanelJob(Stack<T> a, Stack<int32_t> pivots, Status status, Stack<int32_t> orders,
                  int64_t first, int64_t width) {
  const Stack<T> panel = a.Block(first, first, a.rows - first, width);
  return {.a = panel,
          .out = panel,
          .pivots = pivots.Rows(first, std::min(width, panel.rows)),
          .info = status,
          .panel = {true, Narrow(first)},
          .order = orders.Rows(0, panel.rows)};
}

void Require(bool launched) {
  if (!launched) throw BackendError(Trouble::kBadCall, "a panel does not fit in shared memory");
}

}  // namespace

// A multiple of the narrowest, or 0.
template <class T>
int64_t Blocked<T>::PanelWidth(int64_t rows, int64_t most) const {
  // The kernels' vectors take less than this and one more column.
  constexpr int64_t kOtherBytes = 2048;
  const int64_t columns =
      ((context_.shared_bytes() - kOtherBytes) / ((rows + 1) * int64_t{sizeof(T)})) - 1;
  return std::clamp<int64_t>(columns / kNarrowestPanel * kNarrowestPanel, 0, most);
}

template <class T>
bool Blocked<T>::Getrf(Stack<T> a, Stack<int32_t> pivots, Status status) {
  if (PanelWidth(a.rows, kWidestLuPanel) == 0 || !HasShortSteps(a)) return false;
  const auto orders = Stack<int32_t>::ColumnMajor(NewArray<int32_t>(context_, a.count * a.rows),
                                                  a.count, a.rows, 1);
  for (int64_t first = 0; first < pivots.rows;) {
    const int64_t height = a.rows - first;
    const LuJob<T> last = PanelJob(a, pivots, status, orders, first, a.cols - first);
    if (std::max(height, last.a.cols) <= kLargestLastBlock && TryStripLu(context_, last)) {
      Require(TryReorder<T>(context_, {a.Block(first, 0, height, first), last.order}));
      break;
    }
    const int64_t width = std::min(PanelWidth(height, kWidestLuPanel), pivots.rows - first);
    const int64_t next = first + width;
    const LuJob<T> job = PanelJob(a, pivots, status, orders, first, width);
    Require(
        TryLu(context_, job) &&
        TryExchange<T>(context_, {a.Rows(first, height), job.panel.first, job.pivots, job.order}));
    const Stack<T> rest = a.Block(next, next, a.rows - next, a.cols - next);
    if (!rest.empty()) {
      Cublas<T>(context_).Gemm(Transpose::kNo, Transpose::kNo, T(-1), job.a.Rows(width, rest.rows),
                               a.Block(first, next, width, rest.cols), T(1), rest);
    }
    first = next;
  }
  return true;
}

// Each panel is brought up to date only when its turn comes, which spares the upper triangle.
template <class T>
bool Blocked<T>::Potrf(Stack<T> a, Status status) {
  if (PanelWidth(a.rows, kWidestCholeskyPanel) == 0 || !HasShortSteps(a)) return false;
  for (int64_t first = 0; first < a.rows;) {
    const int64_t height = a.rows - first;
    const int64_t width = std::min(PanelWidth(height, kWidestCholeskyPanel), height);
    const Stack<T> panel = a.Block(first, first, height, width);
    if (first > 0) {
      const Stack<T> done = a.Block(first, 0, height, first);
      Cublas<T>(context_).Gemm(Transpose::kNo, Transpose::kConjugate, T(-1), done,
                               done.Rows(0, width), T(1), panel);
    }
    Require(TryCholesky<T>(
        context_, {.a = panel, .out = panel, .info = status, .panel = {true, Narrow(first)}}));
    first += width;
  }
  return true;
}

LINALGD_INSTANTIATE(Blocked);

}  // namespace linalgd::cuda
