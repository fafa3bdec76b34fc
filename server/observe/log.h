// One line for each event, as text or as JSON. Values are quoted, so none can forge a line.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/clock.h"
#include "base/text.h"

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
// Call it before the process ends, for a reader that has fallen behind.
void Flush();

// For a kind of line that callers can cause at will. Thread-safe.
class Throttle {
 public:
  // If a line may be written now, returns how many were left out since the last one.
  std::optional<int64_t> Pass();

 private:
  std::mutex mutex_;  // Guards these two.
  Time next_;
  int64_t left_out_ = 0;
};

}  // namespace linalgd::log
