// The LU of a tall panel, whose rows lie in the registers of a block's threads, and the row
// exchanges around it.
#include <algorithm>

#include "backend/cuda/kernels/block/copies.cuh"
#include "backend/cuda/kernels/block/strips/pivots.cuh"
#include "backend/cuda/kernels/common/held_shared.cuh"
#include "backend/cuda/kernels/panels.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

constexpr int kMostPanelThreads = 512;
// Of the panel, in each thread.
constexpr int kPanelBytesEach = 256;
template <class T>
constexpr int kPanelWidth = sizeof(T) < 16 ? kWidestLuPanel : kWidestLuPanel / 2;

// A row's bid to be the pivot. The largest wins, and then the first in place.
struct alignas(16) Bid {
  unsigned size;  // 0 for a row that is no candidate.
  unsigned rest;
  unsigned earliness;

  __device__ bool Beats(const Bid& other) const {
    if (size != other.size) return size > other.size;
    return rest != other.rest ? rest > other.rest : earliness > other.earliness;
  }
  template <class R>
  __device__ Bid BestOfWarp() const {
    Bid best{LargestOfLanes<kWarp>(size), 0, 0};
    if (sizeof(R) > sizeof(unsigned))
      best.rest = LargestOfLanes<kWarp>(size == best.size ? rest : 0);
    best.earliness = LargestOfLanes<kWarp>(size == best.size && rest == best.rest ? earliness : 0);
    return best;
  }
};

// Rows stay in their threads, and only their places change.
template <class T, int kWidth>
class HeldPanel {
 public:
  static constexpr int kSlots = kPanelBytesEach / (kWidth * sizeof(T));
  static constexpr int kStep = kWidth + 1;

  static int64_t Threads(int64_t rows) { return CeilDiv(rows, kSlots * kWarp) * kWarp; }
  static int64_t Bytes(int64_t rows) {
    return sizeof(Record) + (rows * ((kStep * sizeof(T)) + sizeof(int)));
  }

  __device__ explicit HeldPanel(int height)
      : record_(reinterpret_cast<Record*>(HeldShared())),
        entries_(reinterpret_cast<T*>(record_ + 1)),
        order_(reinterpret_cast<int*>(entries_ + (height * kStep))),
        height_(height) {}

  __device__ void Load(const Mat<T>& a) {
    EachOf(a, [&](int i, int j, const T* entry) { StartCopy(Home(i) + j, entry); });
    AwaitCopies();
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      places_[r] = RowOf(r) < height_ ? RowOf(r) : -1;
#pragma unroll
      for (int j = 0; j < kWidth; ++j) rows_[r][j] = Home(min(RowOf(r), height_ - 1))[j];
    }
  }

  // Returns the step of the first zero pivot, from 1, or 0.
  __device__ int Factor(int steps) {
    // The second half of the steps has half the columns left.
    int k = 0;
#pragma unroll 1
    for (; k < min(kWidth / 2, steps); ++k) Step<kWidth>(k);
#pragma unroll 1
    for (; k < steps; ++k) Step<kWidth / 2>(k);
    return info_;
  }

  __device__ void Store(const LuArgs<T>& args, int64_t b) const {
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      if (places_[r] < 0) continue;
      order_[places_[r]] = RowOf(r);
      args.order(b, places_[r]) = RowOf(r);
    }
    __syncthreads();
    EachOf(ViewOf(args.out, b), [&](int i, int j, T* entry) {
      *entry = *(j < i ? Home(order_[i]) + j : &record_->lines[i][j - i]);
    });
    const int k = static_cast<int>(threadIdx.x);
    if (k < args.pivots.rows) args.pivots(b, k) = args.panel.first + record_->pivots[k] + 1;
  }

 private:
  struct Record {
    Bid bids[kMostPanelThreads / kWarp];
    PackedLine<T, kWidth> lines[kWidth];  // The rows of U, each from its pivot on.
    int pivots[kWidth];
  };

  __device__ static int RowOf(int slot) { return (slot * blockDim.x) + threadIdx.x; }
  __device__ T* Home(int row) const { return entries_ + (row * kStep); }

  // Calls visit(i, j, address), with neighbouring threads along a row.
  template <class Visit>
  __device__ static void EachOf(const Mat<T>& a, Visit visit) {
    const int j = static_cast<int>(threadIdx.x % kWidth);
    const int stride = static_cast<int>(blockDim.x / kWidth);
    int i = static_cast<int>(threadIdx.x / kWidth);
    Vec<T> entries{&a(i, j), a.row_step * stride};
#pragma unroll 4
    for (const int rows = j < a.cols ? a.rows : 0; i < rows; i += stride)
      visit(i, j, &entries.Next());
  }

  // Returns the place of the pivot. It syncs.
  __device__ int Choose(int k) const {
    Bid own{};
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      const Real<T> size = Abs1(rows_[r][0]);
      const Bid bid{places_[r] < k ? 0 : Key(size) + 1, RestOfKey(size),
                    ~static_cast<unsigned>(places_[r])};
      if (r == 0 || bid.Beats(own)) own = bid;
    }
    own = own.BestOfWarp<Real<T>>();
    if (LaneOfThread() == 0) record_->bids[threadIdx.x / kWarp] = own;
    __syncthreads();
    own = record_->bids[min(LaneOfThread(), WarpsOfBlock() - 1)];
    return static_cast<int>(~own.BestOfWarp<Real<T>>().earliness);
  }

  // Eliminates column k, which is the first in the registers, and moves the others up. So the steps
  // need not be unrolled.
  template <int kColumns>
  __device__ void Step(int k) {
    const int chosen = Choose(k);
    PackedLine<T, kWidth>& line = record_->lines[k];
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      if (places_[r] == chosen) {
        line.Write(rows_[r], 0, kColumns - 1);
        record_->pivots[k] = chosen;
      }
      places_[r] = places_[r] == chosen ? k : (places_[r] == k ? chosen : places_[r]);
    }
    __syncthreads();

    // As in LAPACK, a zero divides nothing.
    const bool zero = line[0] == T(0);
    if (zero && info_ == 0) info_ = k + 1;
    const Real<T> lift = zero ? 1 : LiftFor(Abs1(line[0]));
    const T pivot = zero ? T(1) : line[0] * lift;
    const T reciprocal = Reciprocal(pivot);
    T factors[kSlots];
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      factors[r] = Quotient(rows_[r][0] * lift, pivot, reciprocal);
      if (places_[r] > k) Home(RowOf(r))[k] = factors[r];
    }
    line.Scan(1, kColumns - 1, [&](int j, T top) {
#pragma unroll
      for (int r = 0; r < kSlots; ++r) rows_[r][j - 1] = MinusProduct(rows_[r][j], factors[r], top);
    });
  }

  Record* record_;
  T* entries_;  // The panel, and then L.
  int* order_;
  int height_;
  int info_ = 0;
  int places_[kSlots];  // Negative beyond the panel.
  T rows_[kSlots][kWidth];
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kMostPanelThreads) PanelLuKernel(const LuArgs<T> args) {
  const int64_t b = blockIdx.x;
  HeldPanel<T, kWidth> panel(static_cast<int>(args.a.rows));
  panel.Load(ViewOf(args.a, b));
  const int info = panel.Factor(static_cast<int>(args.pivots.rows));
  panel.Store(args, b);
  if (info != 0 && threadIdx.x == 0 && args.info(b) == 0) args.info(b) = args.panel.first + info;
}

// Calls visit(width) for the widest panel that has room for so many rows, if any has.
template <class T, int kWidth = kPanelWidth<T>, class Visit>
void WithWidestPanel(const Context& context, int64_t rows, Visit visit) {
  using Held = HeldPanel<T, kWidth>;
  if (Held::Threads(rows) <= kMostPanelThreads && Held::Bytes(rows) <= context.shared_bytes()) {
    visit(std::integral_constant<int, kWidth>());
  } else if constexpr (kWidth > kPanelWidth<T> / 4) {
    WithWidestPanel<T, kWidth / 2>(context, rows, visit);
  }
}

// A thread takes a column. The rows that move are the panel's own and the pivots', and what goes to
// a pivot's row is always one of the panel's.
template <class T>
__global__ void ExchangeKernel(const Stack<T> rows, const Stack<int32_t> pivots,
                               const Stack<int32_t> order, const int first, const int blocks_each) {
  constexpr int kBatch = 8;
  struct Moves {
    int source;
    int far;
    int far_source;
  };
  auto* moves = reinterpret_cast<Moves*>(DynamicShared());
  const int64_t b = blockIdx.x / blocks_each;
  const int width = static_cast<int>(pivots.rows);
  if (const int k = static_cast<int>(threadIdx.x); k < kWidestLuPanel) {
    const int own = min(k, width - 1);
    const int far = pivots(b, own) - 1 - first;
    moves[k] = {order(b, own), far, order(b, far)};
  }
  __syncthreads();
  const int other = static_cast<int>((blockIdx.x % blocks_each * blockDim.x) + threadIdx.x);
  if (other >= rows.cols - width) return;
  const Vec<T> column = ViewOf(rows, b).Col(other < first ? other : other + width);
  T tops[kWidestLuPanel];
#pragma unroll
  for (int k = 0; k < kWidestLuPanel; ++k) {
    if (k < width) tops[k] = column[moves[k].source];
  }
#pragma unroll 1
  for (int start = 0; start < width; start += kBatch) {
    T displaced[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) displaced[k] = column[moves[start + k].far_source];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (moves[start + k].far >= width) column[moves[start + k].far] = displaced[k];
    }
  }
#pragma unroll
  for (int k = 0; k < kWidestLuPanel; ++k) {
    if (k < width) column[k] = tops[k];
  }
}

// A block takes a line of the cache from each row, and reads all of those before it writes any.
constexpr int kReorderThreads = 256;
template <class T>
constexpr int kReorderedCols = 128 / sizeof(T);

template <class T>
__global__ void ReorderKernel(const Stack<T> stack, const Stack<int32_t> order,
                              const int blocks_each) {
  constexpr int kCols = kReorderedCols<T>;
  constexpr int kStride = kReorderThreads / kCols;
  const int64_t b = blockIdx.x / blocks_each;
  const Mat<T> a = ViewOf(stack, b);
  const int32_t* sources = order.Matrix(b);
  const int j = static_cast<int>((blockIdx.x % blocks_each * kCols) + (threadIdx.x % kCols));
  const int top = static_cast<int>(threadIdx.x / kCols);
  T entries[kMostReorderedRows / kStride];
#pragma unroll
  for (int k = 0; k < kMostReorderedRows / kStride; ++k)
    entries[k] = a(sources[min(top + (k * kStride), a.rows - 1)], min(j, a.cols - 1));
  __syncthreads();
#pragma unroll
  for (int k = 0; k < kMostReorderedRows / kStride; ++k) {
    if (top + (k * kStride) < a.rows && j < a.cols) a(top + (k * kStride), j) = entries[k];
  }
}

}  // namespace

template <class T>
int64_t Panels<T>::LuWidth(const Context& context, int64_t rows) {
  int64_t widest = 0;
  WithWidestPanel<T>(context, rows, [&](auto width) { widest = width; });
  return widest;
}

template <class T>
void Panels<T>::Factor(Context& context, const LuArgs<T>& args) {
  const int64_t rows = args.a.rows;
  WithWidestPanel<T>(context, rows, [&](auto width) {
    using Held = HeldPanel<T, width.value>;
    Launch(context, PanelLuKernel<T, width.value>,
           {args.a.count, Narrow(Held::Threads(rows)), Narrow(Held::Bytes(rows))}, args);
  });
}

template <class T>
void Panels<T>::Exchange(Context& context, const LuArgs<T>& args, const Stack<T>& rows) {
  constexpr int kThreads = 64;
  constexpr int kBytes = kWidestLuPanel * 3 * sizeof(int);
  const int blocks_each = Narrow(CeilDiv(rows.cols - args.pivots.rows, kThreads));
  if (blocks_each == 0) return;
  Launch(context, ExchangeKernel<T>, {rows.count * blocks_each, kThreads, kBytes}, rows,
         args.pivots, args.order, args.panel.first, blocks_each);
}

template <class T>
void Panels<T>::Reorder(Context& context, const Stack<T>& a, const Stack<int32_t>& order) {
  const int blocks_each = Narrow(CeilDiv(a.cols, kReorderedCols<T>));
  if (blocks_each == 0) return;
  Launch(context, ReorderKernel<T>, {a.count * blocks_each, kReorderThreads}, a, order,
         blocks_each);
}

LINALGD_INSTANTIATE(Panels);

}  // namespace linalgd::cuda
