#include "worker/runner.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "core/mix.h"
#include "ipc/messages.h"

namespace linalgd {
namespace {

// `piece` is of the matrices from `first` on.
void Add(Report& whole, const Report& piece, int64_t first) {
  whole.checked_all &= piece.checked_all;
  for (const int64_t b : piece.unverified) whole.unverified.push_back(first + b);
  whole.fallbacks += piece.fallbacks;
  whole.used_cpu |= piece.used_cpu;
}

}  // namespace

Report Runner::Run(const Problem& problem, const Buffers& buffers, const Orders& orders) {
  Report report;
  const Mix* mix = buffers.mix;
  const int64_t count = mix != nullptr ? mix->count() : problem.batch.count();
  int64_t most = count;
  for (int64_t done = 0; done < count;) {
    std::optional<Mix> items;
    if (mix != nullptr) items = mix->Slice(done, std::min(most, count - done));
    const Piece piece =
        items ? Piece{items->Flat(problem.kind), mix->StartOf(done)} : Slice(problem, done, most);
    Buffers shifted = buffers;
    if (items) shifted.mix = &*items;
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      if (std::byte*& host = shifted.tensors.at(tensor)) host += piece.offsets.at(tensor);
      if (std::byte*& copy = shifted.on_device.at(tensor)) copy += piece.offsets.at(tensor);
    }
    const int64_t length = items ? items->count() : piece.problem.batch.count();
    const auto run = [&] {
      return orders.on_host ? mender_.RunOnHost(piece.problem, shifted, orders)
                            : mender_.Run(piece.problem, shifted, orders);
    };
    try {
      const auto turn = turns_.Share();
      Add(report, run(), done);
    } catch (const BackendError& error) {
      if (error.trouble() != Trouble::kOutOfMemory) throw;
      lagging_copies_.clear();
      if (length > 1) {
        most = length / 2;
        continue;
      }
      const auto turn = turns_.Own();
      cache_.Shed();
      backend_.ReleaseCache();
      Add(report, run(), done);
    }
    done += length;
  }
  return report;
}

Report Runner::RunMirrored(const Problem& problem, const Buffers& buffers,
                           PerTensor<ipc::Mirrored> mirrors, const Orders& orders) {
  try {
    return RunOnCopies(problem, buffers, mirrors, orders);
  } catch (const BackendError& error) {
    // The copy of a whole tensor may be what leaves one of its matrices no room.
    const auto is_spare = [](const ipc::Mirrored& copy) { return copy.mirror != 0 && !copy.stays; };
    if (error.trouble() != Trouble::kOutOfMemory || std::ranges::none_of(mirrors, is_spare)) throw;
    std::ranges::replace_if(mirrors, is_spare, ipc::Mirrored());
    cache_.Shed();
    return RunOnCopies(problem, buffers, mirrors, orders);
  }
}

Report Runner::RunOnCopies(const Problem& problem, Buffers buffers,
                           const PerTensor<ipc::Mirrored>& mirrors, const Orders& orders) {
  PerTensor<std::shared_ptr<DeviceCache::Copy>> copies;
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const ipc::Mirrored& mirror = mirrors.at(tensor);
    const auto& copy = copies.at(tensor) = cache_.Get(mirror);
    if (!copy) continue;
    buffers.on_device.at(tensor) = copy->data() + mirror.offset;
    buffers.stays.at(tensor) = mirror.stays;
    if (tensor >= kFirstOutput) continue;
    copy->Fill(lane_, mirror.offset,
               std::span(buffers.tensors.at(tensor), problem.BytesOf(tensor)));
  }
  Report report = Run(problem, buffers, orders);
  for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) {
    const int64_t begin = mirrors.at(tensor).offset;
    if (copies.at(tensor)) copies.at(tensor)->MarkValid(begin, begin + problem.BytesOf(tensor));
  }
  if (orders.may_lag) {
    std::ranges::remove_copy(copies, std::back_inserter(lagging_copies_), nullptr);
  } else {
    lagging_copies_.clear();
  }
  return report;
}

void Runner::Transfer(const Problem& problem, const Buffers& buffers) {
  Wait();
  const auto bytes = static_cast<size_t>(problem.BytesOf(0));
  const std::byte* from = buffers.stays[0] ? buffers.on_device[0] : buffers.tensors[0];
  if (buffers.stays[kFirstOutput]) {
    lane_.Fill(buffers.on_device[kFirstOutput], {from, bytes});
  } else {
    lane_.Fetch({buffers.tensors[kFirstOutput], bytes}, from);
  }
}

void Runner::Wait() {
  lane_.Wait();
  lagging_copies_.clear();
}

Report Runner::RunMerged(const Problem& problem, std::span<const PieceBuffers> pieces,
                         const Orders& orders) {
  if (problem.bytes() > ipc::kMostMergedBytes) {
    throw BackendError(Trouble::kBadCall, "a merged job is too large");
  }
  if (!staging_) {
    staging_ = std::make_unique<PinnedMemory>(
        backend_, -1, ipc::kMostMergedBytes + (kTensors * kAlignment), false);
  }
  Buffers merged{.pinned = staging_->Pin()};
  std::byte* next = staging_->bytes().data();
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    merged.tensors.at(tensor) = next;
    next += Aligned(problem.BytesOf(tensor));
  }

  const auto move = [&](int tensor) {
    std::byte* staged = merged.tensors.at(tensor);
    for (const PieceBuffers& piece : pieces) {
      const int64_t bytes = piece.count * problem.kind.matrices.at(tensor).bytes();
      std::byte* own = piece.buffers.tensors.at(tensor);
      std::copy_n(tensor < kFirstOutput ? own : staged, bytes,
                  tensor < kFirstOutput ? staged : own);
      staged += bytes;
    }
  };
  for (int tensor = 0; tensor < kFirstOutput; ++tensor) move(tensor);
  Report report = Run(problem, merged, orders);
  for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) move(tensor);
  return report;
}

}  // namespace linalgd
