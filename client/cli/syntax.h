// An operation as a command: the fields of its message in operations.proto, with their comments.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ops/operation.h"

namespace linalgd::cli {

struct OptionSyntax {
  enum class Kind : uint8_t {
    kFlag,
    kEitherWay,  // A flag that has no default.
    kChoice,
    kInteger,
    kReal,
    kIntegers,
    kReals,
  };

  std::string name;
  std::string help;
  Kind kind = Kind::kFlag;
  std::map<std::string, int> choices;  // In lower case, with their numbers.
};

struct Syntax {
  const Operation* operation = nullptr;
  std::string help;
  std::map<std::string, std::string, std::less<>> operand_help;
  std::vector<OptionSyntax> options;
};

std::vector<Syntax> SyntaxOfOperations();

}  // namespace linalgd::cli
