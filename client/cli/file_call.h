// An operation on files, as the command line gives it.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ops/operation.h"
#include "ops/option_value.h"

namespace linalgd::cli {

struct FileCall {
  const Operation* operation = nullptr;
  std::array<std::string, kMaxOperands> files;  // Empty for an operand that is left out.
  std::map<std::string, OptionValue> options;
  std::vector<std::string> outputs;  // Each is FILE or NAME=FILE.
  DType dtype = DType::kNone;        // To compute in, if not the operands' own.
  char decimal_mark = 0;
  std::vector<std::string> delimiters;  // Each is VALUE or OPERAND=VALUE, as in the next.
  std::vector<std::string> skip_rows;
  std::optional<bool> progress;
  bool verify = false;
};

}  // namespace linalgd::cli
