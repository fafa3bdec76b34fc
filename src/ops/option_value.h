// An option's value on its way from a request or a command line into Options.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/error.h"
#include "core/op.h"
#include "core/options.h"

namespace linalgd {

// A choice is given as its number in the proto.
using OptionValue = std::variant<bool, int64_t, double, std::vector<int64_t>, std::vector<double>>;

// These two throw Error.
void SetOption(Options& options, std::string_view name, const OptionValue& value);
void CheckRequiredOptions(Op op, const Options& options);

template <class T>
void Assign(T& option, std::string_view name, const OptionValue& value) {
  const T* given = std::get_if<T>(&value);
  if (given == nullptr) Reject("`", name, "` has a value of the wrong type");
  option = *given;
}

template <class T>
void Assign(std::optional<T>& option, std::string_view name, const OptionValue& value) {
  Assign(option.emplace(), name, value);
}

template <class T, int kRoom>
void Assign(OptionList<T, kRoom>& option, std::string_view name, const OptionValue& value) {
  std::vector<T> items;
  Assign(items, name, value);
  if (std::ssize(items) > option.kMost) {
    Reject("`", name, "` has ", items.size(), " items; the most is ", option.kMost);
  }
  option = {.size = static_cast<int>(items.size())};
  std::ranges::copy(items, option.items.begin());
}

// For an enum whose values are numbered from 1 to `last`.
template <class Choice>
void Assign(Choice& option, std::string_view name, const OptionValue& value, int last) {
  int64_t number = 0;
  Assign(number, name, value);
  if (number < 1 || number > last) Reject("`", name, "` has no value ", number);
  option = static_cast<Choice>(number);
}

template <class T>
void Require(const std::optional<T>& option, std::string_view name) {
  if (!option.has_value()) Reject("`", name, "` has no default and must be set");
}

}  // namespace linalgd
