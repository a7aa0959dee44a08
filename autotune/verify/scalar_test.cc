#include "autotune/verify/scalar.h"

#include <bit>
#include <cmath>

#include "tests/support/testing.h"

namespace autotune::verify {
namespace {

TEST(Scalar, Bf16IsTheTopOfAFloat) {
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const auto expected = std::bit_cast<float>(bits << 16);
    const double actual = DecodeNarrow(bits, Scalar::kBf16);
    ASSERT_TRUE(actual == expected || (std::isnan(actual) && std::isnan(expected))) << bits;
  }
}

TEST(Scalar, NarrowTypesHaveTheirPublishedLandmarks) {
  EXPECT_EQ(DecodeNarrow(0x3c00, Scalar::kF16), 1);
  EXPECT_EQ(DecodeNarrow(0x0001, Scalar::kF16), 0x1p-24);
  EXPECT_EQ(DecodeNarrow(0xfc00, Scalar::kF16), -INFINITY);
  EXPECT_EQ(DecodeNarrow(0x7e, Scalar::kE4m3), 448);
  EXPECT_EQ(DecodeNarrow(0x01, Scalar::kE4m3), 0x1p-9);
  EXPECT_TRUE(std::isnan(DecodeNarrow(0x7f, Scalar::kE4m3)));
  EXPECT_EQ(DecodeNarrow(0x7b, Scalar::kE5m2), 57344);
}

TEST(Scalar, EncodingRoundsToNearestEven) {
  for (const Scalar type : {Scalar::kF16, Scalar::kBf16, Scalar::kE4m3, Scalar::kE5m2}) {
    for (uint64_t bits = 0; DecodeNarrow(bits, type) < FormatOf(type).largest; ++bits) {
      const double low = DecodeNarrow(bits, type);
      const double high = DecodeNarrow(bits + 1, type);
      ASSERT_EQ(EncodeNarrow(std::lerp(low, high, 0.49), type), bits);
      ASSERT_EQ(EncodeNarrow(std::lerp(low, high, 0.51), type), bits + 1);
      ASSERT_EQ(EncodeNarrow((low + high) / 2, type), bits + bits % 2);
    }
  }
}

}  // namespace
}  // namespace autotune::verify
