// The value of an option that is a list. It has a fixed room, so that Options stays plain data.
#pragma once

#include <array>

namespace linalgd {

template <class T, int kRoom = 16>
struct OptionList {
  static constexpr int kMost = kRoom;

  int size = 0;
  std::array<T, kMost> items{};

  bool operator==(const OptionList&) const = default;
};

}  // namespace linalgd
