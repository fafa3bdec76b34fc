#include "worker/device_cache.h"

#include <algorithm>
#include <vector>

namespace linalgd {

// Two lanes may both bring the same bytes, which does no harm.
void DeviceCache::Copy::Fill(Lane& lane, int64_t offset, std::span<const std::byte> host) {
  const int64_t end = offset + std::ssize(host);
  std::vector<std::pair<int64_t, int64_t>> gaps;
  {
    const std::scoped_lock lock(mutex_);
    int64_t next = offset;
    for (const auto& [first, last] : valid_) {
      if (first >= end) break;
      if (first > next) gaps.emplace_back(next, first);
      next = std::max(next, last);
    }
    if (next < end) gaps.emplace_back(next, end);
  }
  for (const auto& [first, last] : gaps) {
    lane.Fill(data() + first, host.subspan(first - offset, last - first));
    MarkValid(first, last);
  }
}

void DeviceCache::Copy::MarkValid(int64_t begin, int64_t end) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(valid_, [&](const auto& run) {
    if (run.second < begin || run.first > end) return false;
    begin = std::min(begin, run.first);
    end = std::max(end, run.second);
    return true;
  });
  valid_.emplace(begin, end);
}

std::shared_ptr<DeviceCache::Copy> DeviceCache::Get(const ipc::Mirrored& tensor) {
  if (tensor.mirror == 0 || tensor.bytes > capacity_) return nullptr;
  const std::scoped_lock lock(mutex_);
  auto found = copies_.find(tensor.mirror);
  if (found == copies_.end()) {
    if (bytes_ + tensor.bytes > capacity_ && HeldBytes() + tensor.bytes > capacity_) return nullptr;
    std::shared_ptr<std::byte> memory;
    do {
      if (bytes_ + tensor.bytes <= capacity_) memory = backend_.Allocate(tensor.bytes);
    } while (!memory && DropOldest());
    if (!memory) return nullptr;
    bytes_ += tensor.bytes;
    found = copies_.emplace(tensor.mirror, std::make_shared<Copy>(std::move(memory), tensor)).first;
  }
  found->second->last_use_ = ++uses_;
  return found->second;
}

bool DeviceCache::IsHeld(const std::shared_ptr<Copy>& copy) {
  return copy->stays_ || copy.use_count() > 1;
}

int64_t DeviceCache::HeldBytes() const {
  int64_t held = 0;
  for (const auto& [mirror, copy] : copies_) held += IsHeld(copy) ? copy->bytes_ : 0;
  return held;
}

bool DeviceCache::DropOldest() {
  auto oldest = copies_.end();
  for (auto entry = copies_.begin(); entry != copies_.end(); ++entry) {
    const auto& copy = entry->second;
    if (IsHeld(copy)) continue;
    if (oldest == copies_.end() || copy->last_use_ < oldest->second->last_use_) oldest = entry;
  }
  if (oldest == copies_.end()) return false;
  bytes_ -= oldest->second->bytes_;
  copies_.erase(oldest);
  return true;
}

void DeviceCache::Drop(ipc::MirrorId mirror) {
  const std::scoped_lock lock(mutex_);
  if (const auto dropped = copies_.extract(mirror)) bytes_ -= dropped.mapped()->bytes_;
}

void DeviceCache::Shed() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(copies_, [&](const auto& entry) {
    if (IsHeld(entry.second)) return false;
    bytes_ -= entry.second->bytes_;
    return true;
  });
}

}  // namespace linalgd
