// The lines of a text file.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace linalgd::formats {

struct Line {
  int64_t number = 0;  // From 1.
  std::string_view text;
};

// Gives the lines that are not blank. They end with LF, CRLF or CR. A copy resumes from its place.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  std::optional<Line> Next();
  int64_t bytes_left() const { return std::ssize(rest_); }
  // That of the last line that was given or passed over.
  int64_t number() const { return number_; }

 private:
  std::string_view rest_;
  int64_t number_ = 0;
};

// Replaces `words` with those of `text`, which spaces and tabs separate.
void SplitWords(std::string_view text, std::vector<std::string_view>& words);

}  // namespace linalgd::formats
