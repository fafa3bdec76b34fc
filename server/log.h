// One line for each event, as text or as JSON. Values are quoted, so none can forge a line.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/text.h"

namespace linalgd::log {

enum class Level : uint8_t { kDebug, kInfo, kWarning, kError };

struct Field {
  template <class T>
  Field(std::string_view name, const T& content)
      : key(name), value(Cat(content)), is_number(std::is_arithmetic_v<T>) {}

  std::string_view key;
  std::string value;
  bool is_number;
};

using Fields = std::initializer_list<Field>;

// Also takes over what gRPC would print.
void Configure(const std::string& format, const std::string& level);

bool Enabled(Level level);
// `message` is our own text; anything else belongs in a field.
void Write(Level level, std::string_view message, Fields fields = {});

}  // namespace linalgd::log
