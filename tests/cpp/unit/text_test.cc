#include "base/text.h"

#include <gtest/gtest.h>

namespace linalgd {
namespace {

TEST(Text, Utf8IsShownAsItWasTyped) {
  const std::string typed = "Länge µ € 行列 𝑥";
  EXPECT_EQ(Quote(typed), '"' + typed + '"');
  EXPECT_EQ(Printable(typed), typed);
}

TEST(Text, WhatCouldBreakOrHideInALineIsEscaped) {
  EXPECT_EQ(Quote("\"\\\n\x1b\x7f"), R"("\"\\\u000a\u001b\u007f")");
  EXPECT_EQ(Quote("\u0085\u2028\u200b\ufeff"), R"("\u0085\u2028\u200b\ufeff")");
  EXPECT_EQ(Quote(std::string_view("a\0b", 3)), R"("a\u0000b")");
  EXPECT_EQ(Printable("a\n\u2028b"), "a??b");
}

// Protobuf refuses a string that is not UTF-8, and so do readers of JSON.
TEST(Text, BytesThatAreNotUtf8NeverPass) {
  EXPECT_EQ(Quote("L\xe4nge"), R"("L\u00e4nge")");
  // Cut short, overlong, a surrogate, beyond Unicode, and a stray continuation.
  for (const char* bad : {"\xe2\x82", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\x80"}) {
    const std::string shown = Printable(Cat("é", bad));
    EXPECT_EQ(shown.substr(0, 3), "é?");
    EXPECT_EQ(shown.find_first_not_of('?', 2), std::string::npos) << shown;
  }
}

TEST(Text, AnExcerptEndsBetweenCharacters) {
  std::string text = "a";
  for (int count = 1; count < 64; ++count) text += "€";
  EXPECT_EQ(Excerpt(text), '"' + text + '"');
  EXPECT_EQ(Excerpt(text + "€"), '"' + text + "\"...");
}

}  // namespace
}  // namespace linalgd
