#include "backend/cuda/blocked.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/panels.h"
#include "backend/cuda/kernels/pivoted.h"
#include "backend/cuda/primitives.h"

namespace linalgd::cuda {
namespace {

// The panels of so many columns reach the rest of an LU in one product.
constexpr int64_t kLuBlock = 128;
// A Cholesky factorization of up to three such blocks is faster in halves of them.
constexpr int64_t kCholeskyBlock = 128;
constexpr int64_t kLargestInHalfBlocks = 3 * kCholeskyBlock;
// The rest of an LDL is brought up to date in a few strips, which spare most of its upper triangle.
constexpr int64_t kMostLdlStrips = 4;
constexpr int64_t kNarrowestLdlStrip = 128;
// A larger triangle is halved, which leaves more of the work to products.
constexpr int64_t kLargestSweep = 128;

void Require(bool launched) {
  if (!launched) throw BackendError(Trouble::kBadCall, "a panel does not fit in shared memory");
}

}  // namespace

// With the triangle on the left, and not transposed.
template <class T>
struct Blocked<T>::System {
  SweepArgs<T> whole;
  bool identity;

  // The columns in which the solution's rows from `first` to `end` may be other than zero.
  Stack<T> Columns(int64_t first, int64_t end) const {
    if (!identity) return whole.x;
    return whole.upper ? whole.x.Cols(first, whole.x.cols - first) : whole.x.Cols(0, end);
  }
};

template <class T>
void Blocked<T>::Subtract(Stack<T> a, Stack<T> b, Stack<T> c, Transpose op_a, Transpose op_b) {
  if (!a.empty() && !c.empty()) Primitives<T>(context_).Gemm(op_a, op_b, T(-1), a, b, T(1), c);
}

// A multiple of the narrowest, or 0.
template <class T>
int64_t Blocked<T>::SharedPanelWidth(int64_t rows, int64_t most) const {
  constexpr int64_t kNarrowest = 8;
  // The kernels' vectors take less than this and one more column.
  constexpr int64_t kOtherBytes = 2048;
  const int64_t columns =
      ((context_.shared_bytes() - kOtherBytes) / ((rows + 1) * int64_t{sizeof(T)})) - 1;
  return std::clamp<int64_t>(columns / kNarrowest * kNarrowest, 0, most);
}

template <class T>
int64_t Blocked<T>::LuWidth(int64_t rows) const {
  const int64_t in_registers = Panels<T>::LuWidth(context_, rows);
  return in_registers > 0 ? in_registers : SharedPanelWidth(rows, kWidestLuPanel);
}

template <class T>
void Blocked<T>::FactorPanel(const LuArgs<T>& args) {
  if (TryStripLu(context_, args)) return;
  if (Panels<T>::LuWidth(context_, args.a.rows) > 0) return Panels<T>::Factor(context_, args);
  Require(TryLu(context_, args));
}

// Within a block, a panel and its rows of U are brought up to date only when their turn comes.
template <class T>
void Blocked<T>::Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos) {
  const auto orders = Stack<int32_t>::ColumnMajor(NewArray<int32_t>(context_, a.count * a.rows),
                                                  a.count, a.rows, 1);
  const auto job_for = [&](int64_t first, int64_t width) -> LuArgs<T> {
    const Stack<T> panel = a.Block(first, first, a.rows - first, width);
    return {.a = panel,
            .out = panel,
            .pivots = pivots.Rows(first, std::min(width, panel.rows)),
            .info = infos,
            .panel = {true, Narrow(first)},
            .order = orders.Rows(0, panel.rows)};
  };
  InChunks(pivots.rows, kLuBlock, [&](int64_t start, int64_t length) {
    // The last rows and columns are faster in one kernel.
    const LuArgs<T> last = job_for(start, a.cols - start);
    const Stack<T> rest = last.a;
    if (std::max(rest.rows, rest.cols) <= kMostReorderedRows && TryStripLu(context_, last))
      return Panels<T>::Reorder(context_, a.Block(start, 0, rest.rows, start), last.order);
    for (int64_t done = 0; done < length;) {
      const int64_t height = rest.rows - done;
      const int64_t width = std::min(LuWidth(height), length - done);
      const int64_t next = done + width;
      const LuArgs<T> args = job_for(start + done, width);
      Subtract(rest.Block(done, 0, height, done), rest.Block(0, done, done, width), args.a);
      FactorPanel(args);
      Panels<T>::Exchange(context_, args, a.Rows(start + done, height));
      Sweep<T>(context_, {.a = rest.Block(0, 0, next, next),
                          .x = rest.Block(0, next, next, rest.cols - next),
                          .unit = true,
                          .solved = Narrow(done)});
      done = next;
    }
    const Stack<T> lower = rest.Rows(length, rest.rows - length);
    Subtract(lower.Cols(0, length), rest.Block(0, length, length, rest.cols - length),
             lower.Cols(length, rest.cols - length));
  });
}

// Each block of columns is brought up to date only when its turn comes, which spares the upper
// triangle.
template <class T>
void Blocked<T>::Potrf(Stack<T> a, Infos infos) {
  int64_t block = a.rows > kLargestInHalfBlocks ? kCholeskyBlock : kCholeskyBlock / 2;
  while (block > 0 && SharedPanelWidth(block, block) < block) block /= 2;
  Require(block > 0);
  InChunks(a.rows, block, [&](int64_t first, int64_t width) {
    const Stack<T> done = a.Block(first, 0, a.rows - first, first);
    const Stack<T> panel = a.Block(first, first, done.rows, width);
    const Stack<T> corner = panel.Rows(0, width);
    Subtract(done, done.Rows(0, width), panel, Transpose::kNo, Transpose::kConjugate);
    Require(TryCholesky<T>(
        context_, {.a = corner, .out = corner, .info = infos, .panel = {true, Narrow(first)}}));
    Trsm({.trans = Transpose::kConjugate, .right = true}, corner,
         panel.Rows(width, panel.rows - width));
  });
}

template <class T>
void Blocked<T>::Sytrf(Stack<T> a, bool symmetric, Stack<int32_t> pivots, Infos infos) {
  const int64_t width = std::min<int64_t>(a.rows, kLdlPanel + 1);
  const auto new_panel = [&](int64_t rows) {
    return Stack<T>::ColumnMajor(NewArray<T>(context_, a.count * rows * width), a.count, rows,
                                 width);
  };
  const Stack<T> scaled = new_panel(a.rows > kLdlPanel ? a.rows : 0);
  const Stack<T> lower = new_panel(a.rows);
  const auto overhang = Infos::ColumnMajor(NewArray<int32_t>(context_, a.count), a.count, 1, 1);
  const int64_t strip = CeilDiv(a.rows, kMostLdlStrips * kNarrowestLdlStrip) * kNarrowestLdlStrip;
  InChunks(a.rows, kLdlPanel, [&](int64_t first, int64_t length) {
    const int64_t height = a.rows - first;
    Require(
        TryLdlPanel<T>(context_, {a.Block(first, first, height, height), pivots.Rows(first, height),
                                  scaled.Rows(first, height), lower.Rows(first, height), overhang,
                                  infos, Narrow(first), symmetric}));
    InChunks(height - length, strip, [&](int64_t done, int64_t cols) {
      const int64_t corner = first + length + done;
      Subtract(scaled.Rows(corner, a.rows - corner), lower.Rows(corner, cols),
               a.Block(corner, corner, a.rows - corner, cols), Transpose::kNo,
               symmetric ? Transpose::kYes : Transpose::kConjugate);
    });
  });
}

template <class T>
void Blocked<T>::Trsm(Triangle triangle, Stack<T> a, Stack<T> b, bool identity) {
  // X op(A) = B is op(A)^T X^T = B^T.
  const bool transposed = (triangle.trans != Transpose::kNo) != triangle.right;
  const SweepArgs<T> whole{.a = transposed ? a.Transposed() : a,
                           .x = triangle.right ? b.Transposed() : b,
                           .upper = triangle.upper != transposed,
                           .unit = triangle.unit,
                           .conjugate = triangle.trans == Transpose::kConjugate};
  Substitute({whole, identity}, 0, a.rows);
}

template <class T>
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the order.
void Blocked<T>::Substitute(const System& system, int64_t first, int64_t end) {
  SweepArgs<T> args = system.whole;
  const int64_t order = end - first;
  if (order <= kLargestSweep) {
    args.a = args.a.Block(first, first, order, order);
    args.x = system.Columns(first, end).Rows(first, order);
    return Sweep(context_, args);
  }
  const int64_t middle = first + static_cast<int64_t>(std::bit_floor<uint64_t>(order - 1));
  std::pair sooner{first, middle};
  std::pair later{middle, end};
  if (args.upper) std::swap(sooner, later);
  Substitute(system, sooner.first, sooner.second);
  const Stack<T> x = system.Columns(sooner.first, sooner.second);
  const Stack<T> known = x.Rows(sooner.first, sooner.second - sooner.first);
  const Stack<T> unknown = x.Rows(later.first, later.second - later.first);
  const Stack<T> link = args.a.Block(later.first, sooner.first, unknown.rows, known.rows);
  Subtract(args.conjugate ? link.Transposed() : link, known, unknown,
           args.conjugate ? Transpose::kConjugate : Transpose::kNo);
  Substitute(system, later.first, later.second);
}

LINALGD_INSTANTIATE(Blocked);

}  // namespace linalgd::cuda
