#include "base/units.h"

#include <charconv>
#include <map>
#include <stdexcept>
#include <string_view>

#include "base/text.h"

namespace linalgd {
namespace {

using Units = std::map<std::string_view, double>;

double ParseQuantity(const std::string& text, const Units& units, double most, const char* kind) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number);
  const auto unit = units.find(Trim(std::string_view(rest, end)));
  const bool valid =
      error == std::errc() && unit != units.end() && number >= 0 && number * unit->second <= most;
  if (!valid) throw std::invalid_argument(Cat(Excerpt(text), " is not ", kind));
  return number * unit->second;
}

}  // namespace

int64_t ParseSize(const std::string& text) {
  const Units units = {{"", 1},         {"B", 1},        {"kB", 1e3},     {"KB", 1e3},
                       {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},    {"KiB", 0x1p10},
                       {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"Ki", 0x1p10},
                       {"Mi", 0x1p20},  {"Gi", 0x1p30},  {"Ti", 0x1p40}};
  return static_cast<int64_t>(ParseQuantity(text, units, 0x1p62, "a size such as 512MiB"));
}

Duration ParseDuration(const std::string& text) {
  constexpr double kTwentyDays = 20 * 24 * 3600;  // gRPC counts milliseconds in 32 bits.
  const Units units = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  const double seconds = ParseQuantity(text, units, kTwentyDays, "a time such as 500ms, 2s or 5m");
  return std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace linalgd
