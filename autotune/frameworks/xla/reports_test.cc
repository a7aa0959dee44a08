#include "autotune/frameworks/xla/reports.h"

#include "autotune/base/digest.h"
#include "autotune/records/records.h"
#include "tests/support/testing.h"

namespace autotune::xla {
namespace {

TEST(XlaReports, AReportKeepsItsContentsAndTheSubjectThatEarlierReleasesGaveIt) {
  const auto report = Proto<v1::XlaReport>(R"(
      key { device: "d" hlo: "{ f }" version: 45 } library_version: "9|1" reported_by: "ann"
      result { text: "algorithm { algo_id: 7 }" } reported_at_unix_s: 5)");
  v1::Record record;
  *record.mutable_foreign() = ToForeign(report);
  EXPECT_EQ(SubjectOf(record), "report|" + Digest("d") + "|fusion|" + Digest("{ f }") + "|45|9|1");
  EXPECT_EQ(ToReport(record.foreign()).DebugString(), report.DebugString());
}

TEST(XlaReports, AProgramIsStoredCompressedAndOtherBytesAreRefused) {
  auto program = Proto<v1::XlaProgram>("device: 'd' digest: 'abc'");
  for (int i = 0; i < 100; ++i) program.add_keys()->set_hlo(std::string(1000, 'x'));
  v1::ForeignResult foreign = Must(ToForeign(program));
  EXPECT_LT(foreign.value().size(), 2000);
  EXPECT_EQ(Must(ToProgram(foreign)).keys_size(), 100);
  foreign.set_value("other bytes");
  EXPECT_FALSE(CheckProgram(foreign).ok());
}

}  // namespace
}  // namespace autotune::xla
