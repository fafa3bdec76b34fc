#include "backend/cuda/blocked.h"

#include <algorithm>

#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/libraries.h"

namespace linalgd::cuda {
namespace {

constexpr int64_t kNarrowestPanel = 8;
constexpr int64_t kWidestLuPanel = 32;
constexpr int64_t kWidestCholeskyPanel = 64;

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
    const int64_t width = std::min(PanelWidth(height, kWidestLuPanel), pivots.rows - first);
    const int64_t next = first + width;
    const Stack<T> panel = a.Block(first, first, height, width);
    const LuJob<T> job{.a = panel,
                       .out = panel,
                       .pivots = pivots.Rows(first, width),
                       .info = status,
                       .panel = {true, Narrow(first)},
                       .order = orders.Rows(0, height)};
    Require(
        TryLu(context_, job) &&
        TryExchange<T>(context_, {a.Rows(first, height), job.panel.first, job.pivots, job.order}));
    const Stack<T> rest = a.Block(next, next, a.rows - next, a.cols - next);
    if (!rest.empty()) {
      Cublas<T>(context_).Gemm(Transpose::kNo, Transpose::kNo, T(-1), panel.Rows(width, rest.rows),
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
