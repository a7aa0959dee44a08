#include "autotune/records/records.h"

#include "tests/support/testing.h"

namespace autotune {
namespace {

TEST(EncodedResult, HasTheChecksumAndTheContentsOfTheSealedRecord) {
  constexpr const char* kKept = R"(kept { candidate { algorithm {
      tuning_knobs { key: 9 value: 1 } tuning_knobs { key: 2 value: 0 } } } })";
  // The revision's field lies between those of the candidates and the id.
  for (const char* rest : {"", "id: '0123456789abcdef' tuned_by: 'someone'"}) {
    for (const char* failed : {"", "failures { kind: CRASHED }"}) {
      for (const int64_t revision : {0, 1, 300}) {
        const std::string stored = absl::StrCat(kKept, rest);
        v1::Record sealed;
        *sealed.mutable_result() =
            Proto<v1::TuningResult>(absl::StrCat(stored, " ", failed, " revision: ", revision));
        Seal(sealed);
        const std::string failures = CanonicalBytes(Proto<v1::TuningResult>(failed));
        const EncodedResult encoded(CanonicalBytes(Proto<v1::TuningResult>(stored)), revision,
                                    failures);
        EXPECT_EQ(encoded.Checksum(), sealed.checksum());
        v1::Record sent;
        ASSERT_TRUE(sent.ParseFromString(encoded.AsRecord(sealed.checksum())));
        EXPECT_EQ(CanonicalBytes(sent), CanonicalBytes(sealed));
      }
    }
  }
}

}  // namespace
}  // namespace autotune
