// Lets a kernel of strips take items of mixed sizes: each block makes arguments of its own, in
// which every stack has only that block's matrix.
#pragma once

#include <cstdint>

#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/mixed.h"

namespace linalgd::cuda {

template <class T>
struct PackedSystems {
  const PackedSystem* systems;
  T* a;
  T* b;
  T* out;
  int32_t* info;
  bool upper;

  static PackedSystems Upload(Context& context, const PackedArgs<T>& args) {
    return {NewTable(context, args.systems), args.a, args.b, args.out, args.info, args.upper};
  }

  __device__ LuArgs<T> OwnLu() const {
    const PackedSystem own = systems[blockIdx.x];
    LuArgs<T> args;
    args.goal = LuGoal::kSolve;
    args.a = Alone(a + own.a, own.order, own.order);
    args.rhs = Alone(b + own.b, own.order, own.columns);
    args.out = Alone(out + own.b, own.order, own.columns);
    args.info = Alone(info + own.item, 1, 1);
    return args;
  }

  // The transpose of an upper triangle is the lower one of conj(A), whose factor is U^T.
  __device__ CholeskyArgs<T> OwnCholesky() const {
    const PackedSystem own = systems[blockIdx.x];
    CholeskyArgs<T> args;
    args.a = Alone(a + own.a, own.order, own.order, upper);
    args.out = Alone(out + own.a, own.order, own.order, upper);
    args.info = Alone(info + own.item, 1, 1);
    return args;
  }

 private:
  template <class U>
  __device__ static Stack<U> Alone(U* data, int rows, int cols, bool transposed = false) {
    return {data, 1, rows, cols, transposed ? 1 : cols, transposed ? rows : 1, 0, {}};
  }
};

}  // namespace linalgd::cuda
