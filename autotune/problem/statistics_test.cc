#include "autotune/problem/statistics.h"

#include "tests/support/testing.h"

namespace autotune {
namespace {

TEST(Statistics, AnInterruptedRunIsLeftOut) {
  EXPECT_DOUBLE_EQ(Summarize({99, 101, 100, 290, 98, 102}).time_us, 100);
  EXPECT_DOUBLE_EQ(Summarize({100, 250}).time_us, 100);
}

TEST(Statistics, TheSpreadIsOfOneSample) {
  EXPECT_DOUBLE_EQ(Summarize({99, 100, 101}).spread_us, 1);
}

TEST(Statistics, AWinNeedsAGapBeyondTheError) {
  EXPECT_TRUE(BeatsBeyondNoise({98, 3, 100}, {100, 3, 100}));
  EXPECT_FALSE(BeatsBeyondNoise({98, 3, 10}, {100, 3, 10}));
  EXPECT_FALSE(BeatsBeyondNoise({98, 0, 1}, {100, 0, 1}));
}

}  // namespace
}  // namespace autotune
