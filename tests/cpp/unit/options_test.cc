#include <gmock/gmock.h>

#include "ops/option_value.h"

namespace linalgd {
namespace {

auto Says(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

TEST(OptionValues, AnIntegerKeepsAllOfItsBits) {
  Options options;
  SetOption(options, "axis", (int64_t{1} << 62) + 1);
  EXPECT_EQ(options.axis, (int64_t{1} << 62) + 1);
}

TEST(OptionValues, AValueOfAnotherTypeOrAnUnknownChoiceIsRefused) {
  Options options;
  EXPECT_THAT([&] { SetOption(options, "thin", 1.0); },
              Says("`thin` has a value of the wrong type"));
  EXPECT_THAT([&] { SetOption(options, "mode", int64_t{4}); }, Says("`mode` has no value 4"));
  EXPECT_THAT([&] { SetOption(options, "thick", true); }, Says("there is no option"));
  EXPECT_EQ(options, Options());
}

TEST(OptionValues, AListIsReadWholeOrRefused) {
  OptionList<double> list;
  Assign(list, "jitter", std::vector{1e-9, 1e-6});
  EXPECT_EQ(list, (OptionList<double>{2, {1e-9, 1e-6}}));
  EXPECT_THAT([&] { Assign(list, "jitter", std::vector<double>(17)); },
              Says("`jitter` has 17 items; the most is 16"));
}

}  // namespace
}  // namespace linalgd
