// Least squares by QR on the tensor cores, for a matrix that is not wide. It takes in a slab of
// rows at a time, and the right-hand sides ride along as further strips.
#include "backend/cuda/kernels/block/copies.cuh"
#include "backend/cuda/kernels/block/patches/householder.cuh"
#include "backend/cuda/kernels/block/strips/launch.cuh"
#include "backend/cuda/kernels/common/held_shared.cuh"
#include "backend/cuda/kernels/common/verdict.cuh"
#include "backend/cuda/kernels/orthogonal.h"
#include "backend/full_rank.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

// Solves with the upper triangle of a patch. `reciprocals` has those of its diagonal.
template <class T>
__device__ Patch<T> SolveCorner(SharedPatch<T>& r, const T* reciprocals, Patch<T> y) {
  const int pair = PatchPair();
  const Patch<T> scales = Patch<T>::Of([&](int e) { return reciprocals[PatchRow(e)]; });
  const T link = r(PatchRow(0), PatchRow(1));
  Patch<T> x;
#pragma unroll
  for (int known = kPatchPairs - 1; known >= 0; --known) {
    x.at[1] = y.at[1] * scales.at[1];
    x.at[0] = MinusProduct(y.at[0], link, x.at[1]) * scales.at[0];
    if (known == 0) break;
    const Patch<T> solved = FromLane(known, x, kPatchPairs);
    const Patch<T> left = r.PairAt(pair, 2 * known);
    const Patch<T> right = r.PairAt(pair, (2 * known) + 1);
    if (pair < known) {
      y = Patch<T>::Of([&](int e) {
        return MinusProduct(MinusProduct(y.at[e], right.at[e], solved.at[1]), left.at[e],
                            solved.at[0]);
      });
    }
  }
  return x;
}

// Shared memory has the team's own bytes, the factors, and then a number for each column. For a
// right-hand side that is its residual. For another it is its gap, and in the end the reciprocal of
// its entry on R's diagonal.
template <class T, int kHeight>
class PatchLstsq : public PatchQr<T, kHeight> {
 public:
  __device__ PatchLstsq(const LstsqArgs<T>& args, PatchLayout layout, std::byte* memory)
      : PatchQr<T, kHeight>{PatchFactors<T>(memory, layout), static_cast<int>(args.a.cols)},
        args_(args),
        numbers_(reinterpret_cast<T*>(memory + layout.Bytes<T>())) {}

  __device__ void Run() {
    const PatchLayout& layout = this->factors.layout();
    const int n = this->steps;
    const int rows = static_cast<int>(args_.a.rows);
    const int padded = layout.panels * kPatchSide;
#pragma unroll 1
    for (; top_ < rows; top_ += kSlabRows) {
      this->height = PatchesFor(min(rows - top_, +kSlabRows));
      Relay(layout.strips, layout.strips, *this);
      this->gaps = numbers_;
    }
    Team<true> team{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), 1, blockIdx.x,
                    true};
    team.Each(0, padded, [&](int k) {
      const int panel = k / kPatchSide;
      const int own = k % kPatchSide;
      numbers_[k] = k < n ? 1 / this->factors.OfR(panel)[panel](own, own) : 0;
    });
    team.Sync();

    const Mat<T> x = ViewOf(args_.x, team.b);
    Complex<T> squares(0);  // Of R, and of its inverse.
    DealStrips(layout.strips, [&](int number) { squares = squares + Solve(number, x); });
    squares = team.Join(squares, Plus());
    const T of_a = of_a_.Of(team);
    const T of_rhs = of_rhs_.Of(team);
    const bool full_rank = SurelyHasFullRank<T>(squares.re, squares.im, n, args_.rcond);
    const int info = JudgeLeastSquares(of_a, of_rhs, full_rank, args_.sweep_limit);
    StoreInfo(team, args_.info, info);
    StoreInfo(team, args_.rank, info == 0 ? n : 0);
    if (info != 0) StoreBlanks(x);
    team.Each(0, x.cols, [&](int j) {
      args_.residuals(team.b, j) = info != 0 ? Blank<T>() : numbers_[padded + j];
    });
  }

  __device__ void Take(int number) {
    const int beyond = number - this->factors.layout().panels;
    Mat<T> slab = ViewOf(beyond < 0 ? args_.a : args_.rhs, blockIdx.x)
                      .From(top_, (beyond < 0 ? number : beyond) * kPatchSide);
    slab.rows = min(slab.rows, +kSlabRows);
    const Largest<T> largest = this->Load(slab);
    of_a_ = beyond < 0 ? of_a_.With(largest) : of_a_;
    // A slab cannot see the rest of a column. That matters only beside other columns.
    of_rhs_ =
        beyond < 0 ? of_rhs_ : of_rhs_.With(args_.rhs.cols > 1 ? StandingOut(largest) : largest);
  }

  __device__ void Finish(int number) {
    PatchQr<T, kHeight>::Finish(number);
    if (number < this->factors.layout().panels) return;
    // How far the lane's lowest pair lies under the rows of R.
    const int depth =
        Fresh(((this->height - 1) * kPatchSide) - (top_ == 0 ? this->steps : 0)) + PatchRow(0);
    T part = 0;
#pragma unroll
    for (int j = 0; j < kHeight; ++j) {
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        if (depth >= (j * kPatchSide) - e) part += Square(this->strip.at[j].at[e]);
      }
    }
    const T total = ColumnTotal(part);
    T& residual = numbers_[(number * kPatchSide) + PatchCol()];
    if (PatchPair() == 0) residual = top_ == 0 ? total : residual + total;
  }

 private:
  static constexpr int kSlabRows = kHeight * kPatchSide;

  // Solves for a strip of right-hand sides, and stores that. For a panel it solves for a strip of
  // R's inverse, and returns this lane's squares of R and of that.
  __device__ Complex<T> Solve(int number, const Mat<T>& out) const {
    const int panels = this->factors.layout().panels;
    const bool inverts = number < panels;
    const int last = min(number, panels - 1);
    Complex<T> squares(0);
    SharedPatch<T>* given = this->factors.OfR(number);
    // From the row of patches in hand upwards, so that the steps need not be unrolled.
    Patch<T> y[kHeight];
#pragma unroll
    for (int up = 0; up < kHeight; ++up) {
      y[up] = up <= last ? (given + last - up)->own() : Patch<T>{};
      if (inverts && up == 0) y[up] = y[up].Upper();
      squares.re += Square(y[up].at[0]) + Square(y[up].at[1]);
      if (inverts) y[up] = up == 0 ? Patch<T>::Identity() : Patch<T>{};
    }
    const int j = ((number - panels) * kPatchSide) + PatchCol();
#pragma unroll 1
    for (int p = last; p >= 0; --p) {
      SharedPatch<T>* corner = this->factors.OfR(p) + p;
      const Patch<T> x = SolveCorner(*corner, numbers_ + (p * kPatchSide), y[0]);
#pragma unroll
      for (int up = 1; up < kHeight; ++up) {
        if (up % 3 == 1 && up > p) break;
        y[up - 1] = y[up];
        y[up - 1].Add(up <= p ? (corner - up)->Transposed() : Patch<T>{}, -x);
      }
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        const int i = (p * kPatchSide) + PatchRow(e);
        squares.im += Square(x.at[e]);
        if (!inverts && i < out.rows && j < out.cols) out(i, j) = x.at[e];
      }
    }
    return inverts ? squares : Complex<T>(0);
  }

  const LstsqArgs<T>& args_;
  T* numbers_;
  int top_ = 0;  // Of the slab.
  Largest<T> of_a_;
  Largest<T> of_rhs_;
};

template <class T, int kHeight>
__global__ void __maxnreg__((kPatchRegisters<T, kHeight>))
    PatchLstsqKernel(LINALGD_GRID_CONSTANT const LstsqArgs<T> args, const PatchLayout layout) {
  if constexpr (kHasTensorCores<double>)
    PatchLstsq<T, kHeight>(args, layout, HeldShared() + kJoinBytes).Run();
}

template <class T, int kHeight>
bool LaunchPatchLstsq(Context& context, const LstsqArgs<T>& args) {
  const int height = PatchesFor(Narrow(args.a.rows));
  const int panels = PatchesFor(Narrow(args.a.cols));
  const PatchLayout layout{std::min(height, kHeight), panels,
                           panels + PatchesFor(Narrow(args.rhs.cols)), height > kHeight};
  const int64_t bytes = kJoinBytes + layout.Bytes<T>() + (layout.strips * kPatchSide * sizeof(T));
  return LaunchStrips<kPatchRegisters<T, kHeight>>(
      context, PatchLstsqKernel<T, kHeight>, args.a.count, layout.strips, bytes, args, layout);
}

}  // namespace

template <class T>
bool TryPatchLstsq(Context& context, const LstsqArgs<T>& args) {
  // With fewer, some lanes of a warp serve a matrix better.
  constexpr int64_t kFewestColumns = sizeof(T) == sizeof(float) ? 33 : 17;
  // More would not fit shared memory beside any matrix.
  constexpr int64_t kMostRightHandSides = 2048;
  if constexpr (kIsComplex<T>) {
    return false;
  } else {
    const Stack<T>& a = args.a;
    if (!UsesTensorCores(context) || !SuitsSlabs(args) || a.cols < kFewestColumns ||
        a.cols > kMostPatchRows || args.rhs.cols > kMostRightHandSides) {
      return false;
    }
    return a.rows <= kMostPatchRows / 2 ? LaunchPatchLstsq<T, kMostPatches / 2>(context, args)
                                        : LaunchPatchLstsq<T, kMostPatches>(context, args);
  }
}

LINALGD_INSTANTIATE_KERNEL(TryPatchLstsq, LstsqArgs);

}  // namespace linalgd::cuda
