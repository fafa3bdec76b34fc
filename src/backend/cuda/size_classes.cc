#include "backend/cuda/size_classes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <map>
#include <utility>

namespace linalgd::cuda {
namespace {

// Narrower classes waste less on filling, but have too few matrices each to fill the device.
constexpr int64_t kSpectralClassWidth = 16;
// The kernels of strips take each item at its own order, and have a form for each 32 rows.
constexpr int64_t kDirectClassWidth = 32;
// They take a few right-hand sides, which cost little room.
constexpr int64_t kColumnsClassWidth = 8;
// The stages are fastest on a multiple of this.
constexpr int64_t kStagedMultiple = 8;

// Large sizes have four classes for each doubling.
int64_t ClassOf(int64_t size, int64_t width) {
  width = std::max(width, static_cast<int64_t>(std::bit_floor<uint64_t>(size)) / 4);
  return CeilDiv(size, width) * width;
}

int64_t SpectralClassOf(int64_t size) {
  if (size > kSpectralClassWidth) return ClassOf(size, kSpectralClassWidth);
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(size));
}

using ClassKey = std::array<int64_t, 3>;

// `number` is that of the shape.
ClassKey KeyOf(const ItemShape& shape, int64_t number, Filling filling) {
  const MatrixSpec& a = shape[0];
  if (filling == Filling::kNone || a.bytes() == 0 || shape[kFirstOutput].bytes() == 0)
    return {a.rows, a.cols, -1 - number};
  if (filling == Filling::kIdentity)
    return {ClassOf(a.rows, kDirectClassWidth), ClassOf(shape[1].cols, kColumnsClassWidth), 0};
  // A tall matrix must stay tall, and a wide one wide. In a square, the SVD's reflectors would mix
  // it with its filling.
  return {SpectralClassOf(a.rows), SpectralClassOf(a.cols),
          a.rows == a.cols ? 0 : (a.rows < a.cols ? 1 : 2)};
}

void Enlarge(ItemShape& shape, const ItemShape& item) {
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    MatrixSpec& matrix = shape.at(tensor);
    matrix.rows = std::max(matrix.rows, item.at(tensor).rows);
    matrix.cols = std::max(matrix.cols, item.at(tensor).cols);
  }
}

void RoundForStages(ItemShape& shape) {
  const int64_t order = shape[0].rows;
  if (order != shape[0].cols || order <= kSpectralClassWidth) return;
  const int64_t rounded = CeilDiv(order, kStagedMultiple) * kStagedMultiple;
  for (MatrixSpec& matrix : shape) {
    if (matrix.rows == order) matrix.rows = rounded;
    if (matrix.cols == order) matrix.cols = rounded;
  }
}

}  // namespace

Filling FillingOf(const Kind& kind) {
  if (kind.op == Op::kSolve || kind.op == Op::kCholesky) return Filling::kIdentity;
  const bool is_standard = kind.matrices[1].dtype == DType::kNone;
  if ((kind.op == Op::kEigh || kind.op == Op::kEigvalsh) && is_standard) return Filling::kZeros;
  return kind.op == Op::kSvd || kind.op == Op::kSvdvals ? Filling::kZeros : Filling::kNone;
}

std::vector<SizeClass> SortIntoClasses(const Mix& mix, Filling filling) {
  const std::span<const ItemShape> shapes = mix.shapes();
  std::vector<int32_t> counts(shapes.size());
  for (const uint16_t shape : mix.items()) ++counts[shape];
  std::map<ClassKey, std::vector<int>, std::greater<>> members;
  for (int shape = 0; shape < std::ssize(shapes); ++shape) {
    if (HasElements(shapes[shape])) members[KeyOf(shapes[shape], shape, filling)].push_back(shape);
  }

  std::vector<SizeClass> classes;
  classes.reserve(members.size());
  std::vector<int32_t*> places(shapes.size());  // Of the next item of each shape.
  for (auto& [key, own] : members) {
    std::ranges::sort(own, std::greater(), [&](int shape) { return shapes[shape][0].bytes(); });
    SizeClass& added =
        classes.emplace_back(shapes[own[0]], own.size() > 1 ? filling : Filling::kNone);
    size_t count = 0;
    for (const int shape : own) count += counts[shape];
    added.items.resize(count);
    int32_t* next = added.items.data();
    for (const int shape : own) {
      Enlarge(added.shape, shapes[shape]);
      places[shape] = std::exchange(next, next + counts[shape]);
    }
    if (added.filling == Filling::kZeros) RoundForStages(added.shape);
  }
  for (int32_t item = 0; item < mix.count(); ++item) {
    if (int32_t*& place = places[mix.items()[item]]) *place++ = item;
  }
  return classes;
}

std::vector<SizeClass> SortByShape(const Mix& mix, std::span<const int32_t> chosen) {
  std::map<int, std::vector<int32_t>> members;
  for (const int32_t item : chosen) members[mix.items()[item]].push_back(item);
  std::vector<SizeClass> classes;
  classes.reserve(members.size());
  for (auto& [shape, items] : members)
    classes.emplace_back(mix.shapes()[shape], Filling::kNone, std::move(items));
  return classes;
}

}  // namespace linalgd::cuda
