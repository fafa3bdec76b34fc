// The stages for orders at which a thread can keep a whole row or column in registers. Those are
// indexed only by constants, so loops go over runs of entries and skip the ones that are finished.
#include "backend/blas_types.h"
#include "backend/cuda/kernels/staged/sweep.cuh"

namespace linalgd::cuda {
namespace {

template <class T>
class HeldLine {
 public:
  static constexpr int kLength = InRegisters<T>::kLargestOrder;

  // Calls visit(j, entry) for all.
  template <class Visit>
  __device__ void Each(Visit visit) {
#pragma unroll
    for (int j = 0; j < kLength; ++j) visit(j, entries_[j]);
  }

  // Calls visit(first, entries) for the runs that begin before `end`.
  template <class Visit>
  __device__ void EachRun(int end, Visit visit) {
#pragma unroll
    for (int run = 0; run < kLength; run += kSweptColumns) {
      if (run >= end) break;
      visit(run, entries_ + run);
    }
  }

  // Calls visit(j, entry, others(j)...) for those runs. The others are in shared memory.
  template <class Visit, class... Others>
  __device__ void With(int end, Visit visit, Others*... others) {
#pragma unroll
    for (int run = 0; run < kLength; run += kSweptColumns) {
      if (run >= end) break;
#pragma unroll
      for (int first = run; first < run + kSweptColumns; first += Pack<T>::kSize) {
        WithPacks(first, visit, PackAt(others + first)...);
      }
    }
  }

  // Sets it to this thread's row of the block's square matrix, and then zeros.
  __device__ void LoadRow(const Stack<T>& a) {
    const int n = static_cast<int>(a.rows);
    const int i = static_cast<int>(threadIdx.x);
    Each([&](int j, T& entry) {
      entry = i < n && j < n ? OwnMatrix(a)[i + (j * static_cast<int>(a.col_step))] : T(0);
    });
  }

  __device__ T operator[](int wanted) const {
    T found(0);
#pragma unroll
    for (int run = 0; run < kLength; run += kSweptColumns) {
      if (wanted < run || wanted >= run + kSweptColumns) continue;
#pragma unroll
      for (int j = run; j < run + kSweptColumns; ++j) found = j == wanted ? entries_[j] : found;
    }
    return found;
  }

  // The sum of entry(j) other(j), or of entry(j) conj(other(j)). `other` is zero from `end` on.
  template <bool kConjugate>
  __device__ T Dot(int end, T* other) {
    T sums[4] = {};
    With(
        end,
        [&](int j, T entry, T factor) {
          sums[j % 4] = PlusProduct(sums[j % 4], entry, kConjugate ? Conj(factor) : factor);
        },
        other);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

 private:
  template <class Visit, class... Packs>
  __device__ void WithPacks(int first, Visit visit, const Packs... packs) {
#pragma unroll
    for (int k = 0; k < Pack<T>::kSize; ++k) visit(first + k, entries_[first + k], packs.at[k]...);
  }

  T entries_[kLength];
};

template <class T>
struct alignas(16) RowsRoom {
  T tail[HeldLine<T>::kLength];  // Of the column that is reduced, and then zeros.
  T v[HeldLine<T>::kLength];
  T p[HeldLine<T>::kLength];
  Real<T> parts[2][kMostReducingWarps];
  T head;
};

// The steps of reduce.cu, with a thread for each row.
template <class T>
__global__ void __launch_bounds__(HeldLine<T>::kLength)
    HeldRowsKernel(const Stack<T> a, const UpperReflectors<T> q, const Diagonals<Real<T>> band) {
  using R = Real<T>;
  auto& room = *reinterpret_cast<RowsRoom<T>*>(DynamicShared());
  const int n = static_cast<int>(a.rows);
  const int i = static_cast<int>(threadIdx.x);
  const int stride = static_cast<int>(q.v.col_step);
  T* const stored = OwnMatrix(q.v);
  HeldLine<T> row;
  row.LoadRow(a);
  if (i < kMostReducingWarps) room.parts[0][i] = room.parts[1][i] = 0;
  __syncthreads();
  T x = row[n - 1];
#pragma unroll 1
  for (int m = n - 1; m >= 0; --m) {
    const T own_tail = room.tail[i] = i < m - 1 ? x : T(0);
    if (i == max(m - 1, 0)) room.head = m > 0 ? x : T(0);
    if (i == m) OwnMatrix(band.d)[m] = Re(x);
    const R tail = TotalOfBlock(Square(own_tail), room.parts[0]);
    // A warp whose rows are finished only keeps step.
    const int end = i / kWarp * kWarp < m ? m : 0;
    const Reflector<T> reflector = end > 0 ? ReflectorOrNone(room.head, tail) : Reflector<T>{};
    const T last = row[end - 1];
    const T product = PlusProduct(last, reflector.scale, row.template Dot<false>(end, room.tail));
    const T v = room.v[i] = i == m - 1 ? T(1) : own_tail * reflector.scale;
    const T p = room.p[i] = i < m ? reflector.tau * product : T(0);
    DealToThreads(stride, [&](int k) { stored[k + (m * stride)] = k == i ? v : T(0); });
    if (i == 0) OwnMatrix(q.tau)[m] = reflector.tau;
    if (i == m - 1) OwnMatrix(band.e)[i] = reflector.beta;
    // With w = p - (overlap / 2) v, the change v w^H + w v^H is v p^H + (p - overlap v) v^H.
    const T shifted = p - (v * TotalOfBlock(Re(reflector.tau * Conj(p) * v), room.parts[1]));
    const auto updated = [&](T entry, T of_p, T of_v) {
      return MinusProduct(MinusProduct(entry, v, Conj(of_p)), shifted, Conj(of_v));
    };
    if (end > 0) x = updated(last, room.p[m - 1], T(1));
    row.With(
        end, [&](int, T& entry, T of_p, T of_v) { entry = updated(entry, of_p, of_v); }, room.p,
        room.v);
  }
}

template <class T>
struct alignas(16) BidiagonalRoom {
  static constexpr int kLength = HeldLine<T>::kLength;

  T last_row[kLength];
  T products[kLength / kWarp][kLength];  // Of A^H and the column's tail, from each warp.
  T y[kLength];
  T tail[kLength];  // Of the conjugate of the row that is reduced, and then zeros.
  Real<T> parts[2][kMostReducingWarps];
  T heads[2];
};

// The same for a bidiagonalization. Products are formed from the tails before the reflectors are
// known, so that a reflector takes only the barrier of its norm.
template <class T>
__global__ void __launch_bounds__(HeldLine<T>::kLength)
    HeldBidiagonalKernel(const Stack<T> a, const UpperReflectors<T> q, const UpperReflectors<T> p,
                         const Diagonals<Real<T>> band) {
  auto& room = *reinterpret_cast<BidiagonalRoom<T>*>(DynamicShared());
  const int i = static_cast<int>(threadIdx.x);
  const auto store = [&](const UpperReflectors<T>& to, int k, T tau, T of_v) {
    const int stride = static_cast<int>(to.v.col_step);
    DealToThreads(stride, [&](int j) { OwnMatrix(to.v)[j + (k * stride)] = j == i ? of_v : T(0); });
    if (i == 0) OwnMatrix(to.tau)[k] = tau;
  };
  HeldLine<T> row;
  row.LoadRow(a);
  if (i < kMostReducingWarps) room.parts[0][i] = room.parts[1][i] = 0;
  __syncthreads();
  T x = row[static_cast<int>(a.rows) - 1];
#pragma unroll 1
  for (int k = static_cast<int>(a.rows) - 1; k >= 0; --k) {
    // A warp whose rows are finished only keeps step.
    const int end = i / kWarp * kWarp <= k ? k : 0;
    const T of_column = i < k ? x : T(0);
    row.EachRun(end, [&](int first, const T* entries) {
      T products[kSweptColumns];
#pragma unroll
      for (int j = 0; j < kSweptColumns; ++j) {
        if (i == k) room.last_row[first + j] = entries[j];
        products[j] = Conj(entries[j]) * of_column;
      }
      const T total = TotalOfColumns(products);
      if (LeadsColumn()) room.products[i / kWarp][first + ColumnOfLane()] = total;
    });
    if (i == k) room.heads[0] = x;
    const Real<T> column_tail = TotalOfBlock(Square(of_column), room.parts[0]);
    const Reflector<T> left = ReflectorOrNone(room.heads[0], column_tail);
    const T v = i == k ? T(1) : of_column * left.scale;
    store(q, k, left.tau, v);

    // Here a thread serves column i.
    T y(0);
    T line(0);
    if (i < k) {
      T product = room.products[0][i];
      if (HeldLine<T>::kLength > kWarp && k >= kWarp)
        product = product + room.products[k / kWarp][i];
      y = left.tau * PlusProduct(Conj(room.last_row[i]), left.scale, product);
      line = Conj(room.last_row[i]) - y;
    }
    room.y[i] = y;
    const T of_row = room.tail[i] = i < k - 1 ? line : T(0);
    if (i == max(k - 1, 0)) room.heads[1] = line;
    const Real<T> row_tail = TotalOfBlock(Square(of_row), room.parts[1]);
    const Reflector<T> right = ReflectorOrNone(room.heads[1], row_tail);
    store(p, k, right.tau, i == k - 1 ? T(1) : of_row * right.scale);
    if (i == k) OwnMatrix(band.d)[k] = left.beta;
    if (i == k - 1) OwnMatrix(band.e)[i] = right.beta;

    row.With(
        end, [&](int, T& entry, T of_y) { entry = MinusProduct(entry, v, Conj(of_y)); }, room.y);
    const T last = row[end - 1];
    const T change =
        right.tau * PlusProduct(last, right.scale, row.template Dot<false>(end, room.tail));
    const T factor = change * Conj(right.scale);
    x = last - change;
    row.With(
        end, [&](int, T& entry, T of_tail) { entry = MinusProduct(entry, factor, Conj(of_tail)); },
        room.tail);
  }
}

// The spare pack spreads a row of the square over the banks.
template <class T>
constexpr int kSquareStride = HeldLine<T>::kLength + Pack<T>::kSize;

// A thread takes a column of c through one reflector after another. A square of shared memory has
// c on its way in, then the reflectors, and then c on its way out.
template <class T>
__global__ void __launch_bounds__(HeldLine<T>::kLength)
    HeldColumnsKernel(const UpperReflectors<T> q, const Stack<T> c) {
  const int n = static_cast<int>(c.rows);
  const int cols = static_cast<int>(c.cols);
  const int own = static_cast<int>(threadIdx.x);
  T* const square = reinterpret_cast<T*>(DynamicShared());
  T* const own_column = square + (own * kSquareStride<T>);
  const auto fetch = [&](const Stack<T>& from, int width) {
    const T* row = OwnMatrix(from) + own;
#pragma unroll 16
    for (int j = 0; j < width; ++j) {
      square[own + (j * kSquareStride<T>)] = own < n ? row[j * from.col_step] : T(0);
    }
    __syncthreads();
  };
  HeldLine<T> column;
  fetch(c, cols);
  column.With(HeldLine<T>::kLength, [](int, T& entry, T given) { entry = given; }, own_column);
  __syncthreads();
  if (own < n) own_column[HeldLine<T>::kLength] = OwnMatrix(q.tau)[own];
  fetch(q.v, n);
#pragma unroll 1
  for (int k = 0; k < n; ++k) {
    T* const v = square + (k * kSquareStride<T>);
    const T factor = v[HeldLine<T>::kLength] * column.template Dot<true>(k + 1, v);
    column.With(
        k + 1, [&](int, T& entry, T of_v) { entry = MinusProduct(entry, of_v, factor); }, v);
  }
  __syncthreads();
  column.Each([&](int i, T entry) { own_column[i] = entry; });
  __syncthreads();
#pragma unroll 8
  for (int j = 0; j < cols; ++j) {
    if (own < n) OwnMatrix(c)[own + (j * c.col_step)] = square[own + (j * kSquareStride<T>)];
  }
}

}  // namespace

template <class T>
void InRegisters<T>::Tridiagonalize(Context& context, Stack<T> a, UpperReflectors<T> q,
                                    Diagonals<Real<T>> band) {
  Launch(context, HeldRowsKernel<T>, {a.count, kLargestOrder, sizeof(RowsRoom<T>)}, a, q, band);
}

template <class T>
void InRegisters<T>::Bidiagonalize(Context& context, Stack<T> a, UpperReflectors<T> q,
                                   UpperReflectors<T> p, Diagonals<Real<T>> band) {
  Launch(context, HeldBidiagonalKernel<T>, {a.count, kLargestOrder, sizeof(BidiagonalRoom<T>)}, a,
         q, p, band);
}

template <class T>
void InRegisters<T>::BackTransform(Context& context, UpperReflectors<T> q, Stack<T> c) {
  constexpr int kBytes = kLargestOrder * kSquareStride<T> * sizeof(T);
  static_assert(kBytes <= kSharedBytesOfEveryCard);
  Launch(context, HeldColumnsKernel<T>, {c.count, kLargestOrder, kBytes}, q, c);
}

LINALGD_INSTANTIATE(InRegisters);

}  // namespace linalgd::cuda
