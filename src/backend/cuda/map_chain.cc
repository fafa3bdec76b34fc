#include "backend/cuda/map_chain.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "backend/backend.h"
#include "backend/blas_types.h"
#include "backend/cuda/kernels/maps.h"
#include "backend/routines/array/walk.h"

namespace linalgd::cuda {
namespace {

constexpr int kTensorsOfAMap = ChainedMaps::kResult + 1;
// The problem's number for each of them.
constexpr std::array<int, kTensorsOfAMap> kMapTensorNumbers = {0, 1, 2, kFirstOutput};

const Strides& StridesOf(const ArrayWork& work, int tensor) {
  return tensor == kFirstOutput ? work.result : work.operands.at(tensor);
}

bool FitsAChain(const Kind& kind) {
  const ArrayWork& work = kind.array;
  const auto is_long = [](int64_t extent) { return extent > 1; };
  const auto is_huge = [](const MatrixSpec& tensor) {
    return tensor.rows > std::numeric_limits<int32_t>::max();
  };
  return kind.op == Op::kArray && work.step == ArrayStep::kMap &&
         ChainedMaps::Has(work.function, work.dtype) && work.count() > 0 &&
         std::ranges::count_if(work.extents, is_long) <= ChainedMaps::kAxes &&
         std::ranges::none_of(kind.matrices, is_huge);
}

}  // namespace

bool MapChain::Link::Touches(int tensor, const Link& writer) const {
  const std::byte* own = tensors.at(tensor);
  const std::byte* written = writer.tensors[kFirstOutput];
  const int64_t bytes = kind.matrices.at(tensor).bytes();
  return bytes > 0 && own < written + writer.kind.matrices[kFirstOutput].bytes() &&
         written < own + bytes;
}

bool MapChain::Link::Matches(int tensor, const Link& writer) const {
  return tensors.at(tensor) == writer.tensors[kFirstOutput] &&
         kind.matrices.at(tensor) == writer.kind.matrices[kFirstOutput] &&
         StridesOf(kind.array, tensor) == writer.kind.array.result;
}

// No thread may need what another has written, or overwrite what another has yet to read.
bool MapChain::MayFollow(const Link& next) const {
  const auto clashes = [](const Link& user, const Link& writer) {
    return std::ranges::any_of(kMapTensorNumbers, [&](int tensor) {
      return user.Touches(tensor, writer) && !user.Matches(tensor, writer);
    });
  };
  return links_.size() < ChainedMaps::kMostMaps &&
         std::ranges::all_of(
             links_,
             [&](const Link& link) {
               const ArrayWork& work = link.kind.array;
               return work.dtype == next.kind.array.dtype &&
                      work.extents == next.kind.array.extents && !clashes(link, next) &&
                      !clashes(next, link);
             });
}

bool MapChain::TryAdd(const Problem& problem, const PerTensor<std::byte*>& tensors) {
  if (!FitsAChain(problem.kind)) return false;
  const Link next{problem.kind, tensors};
  if (!MayFollow(next)) Launch();
  links_.push_back(next);
  return true;
}

void MapChain::Launch() {
  if (links_.empty()) return;
  const std::vector<Link> links = std::exchange(links_, {});
  constexpr int kAll = ChainedMaps::kMostMaps * kTensorsOfAMap;
  std::array<Strides, kAll> strides;
  for (int k = 0; k < std::ssize(links) * kTensorsOfAMap; ++k) {
    strides.at(k) =
        StridesOf(links[k / kTensorsOfAMap].kind.array, kMapTensorNumbers.at(k % kTensorsOfAMap));
  }
  const auto walk = arrays::Walk<kAll>::Of(links[0].kind.array, strides);
  const int unused_axes = ChainedMaps::kAxes - walk.rank;
  ChainedMaps chain{.dtype = links[0].kind.array.dtype, .count = Narrow(std::ssize(links))};
  for (int axis = 0; axis < walk.rank; ++axis)
    chain.extents.at(unused_axes + axis) = Narrow(walk.axes.at(axis).extent);

  for (int number = 0; number < chain.count; ++number) {
    const Link& link = links[number];
    ChainedMaps::Map& map = chain.maps.at(number);
    map.function = link.kind.array.function;
    for (int own = 0; own < kTensorsOfAMap; ++own) {
      const int tensor = kMapTensorNumbers.at(own);
      const int k = (number * kTensorsOfAMap) + own;
      auto& [elements, in_registers, offset, steps] = map.tensors.at(own);
      elements = {link.tensors.at(tensor), link.kind.matrices.at(tensor).dtype};
      offset = static_cast<int32_t>(walk.offsets.at(k));
      for (int axis = 0; axis < walk.rank; ++axis)
        steps.at(unused_axes + axis) = static_cast<int32_t>(walk.axes.at(axis).steps.at(k));
      if (elements.dtype != chain.dtype) continue;
      in_registers = tensor == kFirstOutput
                         ? number + 1 < chain.count && links[number + 1].Matches(tensor, link)
                         : number > 0 && link.Matches(tensor, links[number - 1]);
    }
  }
  try {
    LaunchMaps(context_, chain);
  } catch (const BackendError& error) {
    // Want of memory would have the present step tried again, without the maps of earlier ones.
    if (error.trouble() != Trouble::kOutOfMemory) throw;
    throw BackendError(Trouble::kBadCall, error.what());
  }
}

}  // namespace linalgd::cuda
