#include "core/options.h"

#include <array>
#include <cmath>
#include <type_traits>

#include "core/error.h"
#include "core/shape.h"

namespace linalgd {
namespace {

template <class T>
void Assign(T& option, std::string_view name, double value) {
  if constexpr (std::is_enum_v<T>) {
    if (value != 1 && value != 2 && value != 3) Reject("`", name, "` has no value ", value);
    option = static_cast<T>(static_cast<int>(value));
  } else {
    if (std::is_same_v<T, int> && !(std::abs(value) <= kMaxRank)) {
      Reject("`", name, "` is ", value, ", but a tensor has at most ", kMaxRank, " axes");
    }
    option = static_cast<T>(value);
  }
}

template <class T>
void Assign(std::optional<T>& option, std::string_view name, double value) {
  Assign(option.emplace(), name, value);
}

template <auto kMember>
void Set(Options& options, std::string_view name, double value) {
  Assign(options.*kMember, name, value);
}

struct Setter {
  std::string_view name;
  void (*set)(Options&, std::string_view, double);
};

constexpr auto kSetters = std::to_array<Setter>({
    {"vector", Set<&Options::vector>},
    {"no_pivot", Set<&Options::no_pivot>},
    {"unit_diagonal", Set<&Options::unit_diagonal>},
    {"right", Set<&Options::right>},
    {"adjoint", Set<&Options::adjoint>},
    {"thin", Set<&Options::thin>},
    {"upper", Set<&Options::upper>},
    {"trans", Set<&Options::trans>},
    {"trans_a", Set<&Options::trans_a>},
    {"trans_b", Set<&Options::trans_b>},
    {"mode", Set<&Options::mode>},
    {"axis", Set<&Options::axis>},
    {"rcond", Set<&Options::rcond>},
    {"alpha", Set<&Options::alpha>},
    {"alpha_imag", Set<&Options::alpha_imag>},
    {"beta", Set<&Options::beta>},
    {"beta_imag", Set<&Options::beta_imag>},
});

}  // namespace

void SetOption(Options& options, std::string_view name, double value) {
  for (const Setter& setter : kSetters) {
    if (setter.name == name) {
      setter.set(options, name, value);
      return;
    }
  }
  Reject("there is no option ", Excerpt(name));
}

}  // namespace linalgd
