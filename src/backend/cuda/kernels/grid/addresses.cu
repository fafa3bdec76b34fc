#include "backend/cuda/kernels/addresses.h"
#include "backend/cuda/kernels/grid/device.cuh"

namespace linalgd::cuda {

template <class T>
T** AddressList<T>::Of(Context& context, Stack<T> stack) {
  T** addresses = reinterpret_cast<T**>(context.Allocate(stack.count * sizeof(T*)));
  Device(context).ForEach(stack.count, 1, 1, [=] __device__(int64_t b, int64_t, int64_t) {
    addresses[b] = stack.Matrix(b);
  });
  return addresses;
}

LINALGD_INSTANTIATE(AddressList);

}  // namespace linalgd::cuda
