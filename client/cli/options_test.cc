#include "client/cli/options.h"

#include "tests/support/testing.h"

namespace autotune::cli {
namespace {

TEST(Options, SizesTakeUnits) {
  EXPECT_EQ(Must(ParseBytes("0")), 0);
  EXPECT_EQ(Must(ParseBytes("32MiB")), 32 << 20);
  EXPECT_EQ(Must(ParseBytes("4k")), 4096);
  EXPECT_EQ(Must(ParseBytes("1.5 GB")), 1'500'000'000);
  for (const char* text : {"-1", "lots", "1e9", "99999999999T"})
    EXPECT_FALSE(ParseBytes(text).ok()) << text;
}

TEST(Options, TimesAreSecondsUnlessTheySayOtherwise) {
  EXPECT_EQ(Must(ParseSeconds("2.5")), 2.5);
  EXPECT_EQ(Must(ParseSeconds("2m")), 120);
  EXPECT_EQ(Must(ParseSeconds("500ms")), 0.5);
  EXPECT_EQ(Must(ParseSeconds("1d")), 86'400);
  EXPECT_TRUE(Fails(SearchOf({.budget = "nan"}), Code::kInvalidArgument, "--budget"));
}

}  // namespace
}  // namespace autotune::cli
