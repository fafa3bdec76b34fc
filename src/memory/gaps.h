// The free ranges of a slab. Freed handles can leave tens of thousands, so none of this walks them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace linalgd {

class Gaps {
 public:
  // Cuts `size` bytes from the smallest gap that has them, and returns their offset.
  std::optional<int64_t> Take(int64_t size) {
    const auto found = by_size_.lower_bound({size, 0});
    if (found == by_size_.end()) return std::nullopt;
    const auto [room, offset] = *found;
    Erase(by_offset_.find(offset));
    if (room > size) Insert(offset + size, room - size);
    return offset;
  }

  // The range joins the gaps that it touches.
  void Give(int64_t offset, int64_t size) {
    auto next = by_offset_.lower_bound(offset);
    if (next != by_offset_.end() && next->first == offset + size) {
      size += next->second;
      next = Erase(next);
    }
    if (next != by_offset_.begin()) {
      const auto before = std::prev(next);
      if (before->first + before->second == offset) {
        offset = before->first;
        size += before->second;
        Erase(before);
      }
    }
    Insert(offset, size);
  }

 private:
  using ByOffset = std::map<int64_t, int64_t>;

  void Insert(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  ByOffset::iterator Erase(ByOffset::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    return by_offset_.erase(gap);
  }

  ByOffset by_offset_;                             // To sizes.
  std::set<std::pair<int64_t, int64_t>> by_size_;  // With offsets.
};

}  // namespace linalgd
