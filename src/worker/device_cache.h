// The copies of tensors that a worker keeps on its device between jobs.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "backend/backend.h"
#include "ipc/messages.h"

namespace linalgd {

// Thread-safe. A copy is filled piece by piece, and what it lacks is on the host.
class DeviceCache {
 public:
  class Copy {
   public:
    Copy(std::shared_ptr<std::byte> memory, const ipc::Mirrored& tensor)
        : memory_(std::move(memory)), bytes_(tensor.bytes), stays_(tensor.stays) {}

    std::byte* data() const { return memory_.get(); }
    // Brings over those of the bytes, which belong at `offset`, that it does not have yet.
    void Fill(Lane& lane, int64_t offset, std::span<const std::byte> host);
    void MarkValid(int64_t begin, int64_t end);

   private:
    friend class DeviceCache;

    const std::shared_ptr<std::byte> memory_;
    const int64_t bytes_;
    const bool stays_;
    uint64_t last_use_ = 0;

    std::mutex mutex_;                  // Guards the next.
    std::map<int64_t, int64_t> valid_;  // Begin to end. No two touch.
  };

  DeviceCache(Backend& backend, int64_t capacity) : backend_(backend), capacity_(capacity) {}

  // Makes room by dropping the least recently used. Null if that does not help.
  std::shared_ptr<Copy> Get(const ipc::Mirrored& tensor);
  void Drop(ipc::MirrorId mirror);
  // Drops all that are not in use and that the host has too.
  void Shed();

 private:
  static bool IsHeld(const std::shared_ptr<Copy>& copy);
  int64_t HeldBytes() const;
  bool DropOldest();

  Backend& backend_;
  const int64_t capacity_;

  std::mutex mutex_;  // Guards all below.
  std::unordered_map<ipc::MirrorId, std::shared_ptr<Copy>> copies_;
  int64_t bytes_ = 0;
  uint64_t uses_ = 0;
};

}  // namespace linalgd
