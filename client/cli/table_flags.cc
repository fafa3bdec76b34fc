#include "client/cli/table_flags.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <stdexcept>

#include "client/cli/formats/numbers.h"

namespace linalgd::cli {
namespace {

char ParseDelimiter(std::string_view text) {
  const std::map<std::string_view, char> names = {
      {"comma", ','}, {"semicolon", ';'}, {"space", ' '}, {"tab", '\t'}, {"\\t", '\t'}};
  if (const auto named = names.find(text); named != names.end()) return named->second;
  if (text == " " || text == "\t") return text[0];
  if (text.size() == 1 && std::ispunct(static_cast<unsigned char>(text[0])) != 0 &&
      text.find_first_of(".+-\"") == text.npos) {
    return text[0];
  }
  throw std::invalid_argument(Cat("--delimiter: ", Excerpt(text),
                                  " is not comma, semicolon, space, tab, or one ASCII ",
                                  "punctuation mark other than a point, a sign or a double quote"));
}

int64_t ParseSkippedLines(std::string_view text) {
  if (const auto count = formats::ParseCount(text)) return *count;
  throw std::invalid_argument(Cat("--skip-rows: ", Excerpt(text), " is not a number of lines"));
}

template <class T>
std::optional<T> ValueFor(const FileCall& call, int operand, const char* flag,
                          const std::vector<std::string>& given, T (*parse)(std::string_view)) {
  std::vector<std::string_view> names;
  for (const auto& each : call.operation->operands) names.push_back(each.name);
  std::optional<T> common;
  std::optional<T> own;
  for (const std::string_view text : given) {
    // A lone "=" is a delimiter.
    const size_t equals = text.find('=', 1);
    if (equals == text.npos) {
      common = parse(text);
      continue;
    }
    const std::string_view name = text.substr(0, equals);
    if (std::ranges::count(names, name) == 0) {
      throw std::invalid_argument(Cat(flag, ": ", call.operation->name, " has no operand ",
                                      Excerpt(name), "; it has ", Join(names, ", ")));
    }
    const T value = parse(text.substr(equals + 1));
    if (name == names.at(operand)) own = value;
  }
  return own ? own : common;
}

}  // namespace

formats::TableOptions TableOptionsOf(const FileCall& call, int operand) {
  return {.decimal_mark = call.decimal_mark,
          .delimiter =
              ValueFor(call, operand, "--delimiter", call.delimiters, ParseDelimiter).value_or(0),
          .skip_rows = ValueFor(call, operand, "--skip-rows", call.skip_rows, ParseSkippedLines)};
}

}  // namespace linalgd::cli
