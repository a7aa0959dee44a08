#include "client/cli/filter.h"

#include "autotune/problem/algorithm.h"
#include "tests/support/testing.h"

namespace autotune::cli {
namespace {

TEST(Filter, AnAgeNeedsItsUnit) {
  EXPECT_EQ(Must(ParseAge("1.5h")), 5400);
  EXPECT_EQ(Must(ParseAge("1h30m")), 5400);
  EXPECT_EQ(Must(ParseAge("2w")), 14 * 86'400);
  for (const char* text : {"30", "-1d", "1M", "d"}) EXPECT_FALSE(ParseAge(text).ok()) << text;
}

TEST(Filter, AnAlgorithmReadsBackAsItIsShown) {
  for (const char* text : {"23:2=-1,14=3", "0:"}) {
    v1::SetRuleRequest request;
    Must(ParseAlgorithm(text, request));
    EXPECT_EQ(AlgorithmKey(request.algorithm()), text);
    EXPECT_FALSE(request.any_knobs());
  }
  for (const char* text : {"", "x", "1:2", "1:2=3,2=4", "1:2=3:4"}) {
    v1::SetRuleRequest request;
    EXPECT_FALSE(ParseAlgorithm(text, request).ok()) << text;
  }
}

}  // namespace
}  // namespace autotune::cli
