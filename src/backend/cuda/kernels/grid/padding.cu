// Moves the items of a batch of mixed sizes into the corners of a dense stack, and their answers
// back.
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/mixed.h"
#include "backend/joins.h"

namespace linalgd::cuda {
namespace {

template <class T>
Stack<T> DenseStack(const Padded& tensor) {
  return Stack<T>::RowMajor(reinterpret_cast<T*>(tensor.dense), tensor.count, tensor.spec.rows,
                            tensor.spec.cols);
}

template <class T>
__device__ T& PackedEntry(std::byte* packed, const ItemPlace& place, int64_t i, int64_t j) {
  return reinterpret_cast<T*>(packed + place.start)[(i * place.cols) + j];
}

// Integers move as floats, whose bits a copy keeps.
template <class Visit>
void VisitEntry(DType dtype, Visit visit) {
  VisitScalar(dtype == DType::kInt32 ? DType::kFloat32 : dtype, visit);
}

// Move() has neighbouring threads at neighbouring values of its first index, so that is the column.
template <class T>
void EmbedAs(Context& context, const Padded& operand, bool identity) {
  const Stack<T> dense = DenseStack<T>(operand);
  Device(context).Move<T>(
      dense.count, dense.cols, dense.rows, false,
      [=] __device__(int64_t b, int64_t j, int64_t i) -> T {
        const ItemPlace place = operand.places[b];
        if (i < place.rows && j < place.cols) return PackedEntry<T>(operand.packed, place, i, j);
        return T(identity && i == j ? 1 : 0);
      },
      [=] __device__(int64_t b, int64_t j, int64_t i, T value) {
        dense.data[(((b * dense.rows) + i) * dense.cols) + j] = value;
      });
}

template <class T>
void ExtractAs(Context& context, const Padded& output, const Trim& trim) {
  const Stack<T> dense = DenseStack<T>(output);
  Device(context).Move<T>(
      dense.count, dense.cols, dense.rows, false,
      [=] __device__(int64_t b, int64_t j, int64_t i) -> T {
        return dense.data[(((b * dense.rows) + i) * dense.cols) + j];
      },
      [=] __device__(int64_t b, int64_t j, int64_t i, T value) {
        const ItemPlace place = output.places[b];
        if (trim.gaps != nullptr) {
          const bool is_vector = dense.cols == 1;
          const int64_t filled = dense.rows - place.rows;
          const int64_t past_gap = (is_vector ? i : j) - trim.gaps[b];
          if (past_gap >= 0 && past_gap < filled) return;
          const int64_t shift = past_gap >= 0 ? filled : 0;
          i -= is_vector ? shift : 0;
          j -= is_vector ? 0 : shift;
        }
        const bool below = i >= place.rows;
        const bool beside = j >= place.cols;
        if (!below && !beside) {
          PackedEntry<T>(output.packed, place, i, j) = value;
        } else if (below != beside &&
                   trim.margin == (below ? Trim::kZerosBelow : Trim::kZerosToTheRight)) {
          // The blanks of a failed matrix are NaN, and pass.
          if (Abs1(value) > 0) trim.doubts[b] = 1;
        }
      });
}

template <class R>
void FindGapsAs(Context& context, const Padded& values, Infos infos, int32_t* gaps,
                int32_t* doubts) {
  const Stack<R> w = DenseStack<R>(values);
  const ItemPlace* places = values.places;
  Device(context).Reduce(
      w.count, w.rows, 0,
      [=] __device__(int64_t b, int64_t k) -> int { return w(b, k) <= 0 ? 1 : 0; }, Plus(),
      [=] __device__(int64_t b, int end) {
        const int filled = static_cast<int>(w.rows) - places[b].rows;
        const int gap = gaps[b] = max(end - filled, 0);
        if (filled > 0 && infos(b) == 0 && (end < filled || w(b, gap) != 0)) doubts[b] = 1;
      });
}

}  // namespace

void Embed(Context& context, const Padded& operand, bool identity) {
  VisitEntry(operand.spec.dtype, [&]<class T>(T) { EmbedAs<T>(context, operand, identity); });
}

void Extract(Context& context, const Padded& output, const Trim& trim) {
  VisitEntry(output.spec.dtype, [&]<class T>(T) { ExtractAs<T>(context, output, trim); });
}

const int32_t* FindGaps(Context& context, const Padded& values, const Padded& info,
                        int32_t* doubts) {
  int32_t* gaps = NewArray<int32_t>(context, values.count);
  const auto find = values.spec.dtype == DType::kFloat32 ? FindGapsAs<float> : FindGapsAs<double>;
  find(context, values, DenseStack<int32_t>(info), gaps, doubts);
  return gaps;
}

void VetInfo(Context& context, const Padded& a, const Padded& info, bool iterates,
             int32_t* doubts) {
  const Infos infos = DenseStack<int32_t>(info);
  const ItemPlace* places = a.places;
  Device(context).ForEach(a.count, 1, 1, [=] __device__(int64_t b, int64_t, int64_t) {
    doubts[b] = infos(b) > (iterates ? 0 : places[b].rows) ? 1 : 0;
  });
}

}  // namespace linalgd::cuda
