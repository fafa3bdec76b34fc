// The options of all operations. Each has the name and the meaning of its field in the proto.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace linalgd {

// The numbers are those of the proto's enums.
enum class Transpose : uint8_t { kNo = 1, kYes, kConjugate };
enum class QrMode : uint8_t { kReduced = 1, kComplete, kR };

struct Options {
  bool vector = false;
  bool no_pivot = false;
  bool unit_diagonal = false;
  bool right = false;
  bool adjoint = false;
  bool thin = false;
  std::optional<bool> upper;
  Transpose trans = Transpose::kNo;
  Transpose trans_a = Transpose::kNo;
  Transpose trans_b = Transpose::kNo;
  QrMode mode = QrMode::kReduced;
  std::optional<int> axis;
  std::optional<double> rcond;
  double alpha = 1;
  double alpha_imag = 0;
  double beta = 1;
  double beta_imag = 0;

  constexpr bool is_upper() const { return upper.value_or(false); }
  bool operator==(const Options&) const = default;
};

// Sets an option by name; flags and enums are given as numbers. Throws Error.
void SetOption(Options& options, std::string_view name, double value);

}  // namespace linalgd
