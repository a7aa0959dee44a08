#include "server/rpc/xla_calls.h"

#include "autotune/frameworks/xla/call.h"
#include "autotune/frameworks/xla/device.h"
#include "bench/made_up.h"
#include "tests/support/rig.h"

namespace autotune {
namespace {

class XlaLookupTest : public ::testing::Test, protected Rig {
 protected:
  XlaLookupTest() { Must(committer.Commit(MadeUpResult(0))); }

  static v1::XlaKey KeyUnder(const std::string& cudnn_version) {
    v1::XlaKey key;
    key.set_device(xla::DeviceString(MadeUpResult(0).result().device(), cudnn_version));
    key.set_hlo(
        "(f16[2,7,7,16]{3,2,1,0}, u8[0]{0}) custom-call(f16[2,9,9,8]{3,2,1,0}, "
        "f16[16,3,3,8]{3,2,1,0}), window={size=3x3}, dim_labels=b01f_o01i->b01f, "
        "custom_call_target=\"__cudnn$convForward\"");
    return key;
  }

  void Measure() {
    v1::Record record = MadeUpResult(0);
    *record.mutable_result()->mutable_problem() =
        Must(xla::ProblemOf(Must(xla::ParseCall(key.hlo())))).proto();
    Must(committer.Commit(record));
  }

  void Report() {
    v1::PushXlaRequest request;
    v1::XlaReport& report = *request.add_reports();
    *report.mutable_key() = key;
    report.mutable_result()->set_binary(
        Proto<v1::XlaResult>("algorithm { algo_id: 77 }").SerializeAsString());
    ASSERT_EQ(Must(PushXla(committer, request, "")).answers(0).error(), "");
  }

  v1::Answer Ask(const std::string& terms = "") {
    auto request = Proto<v1::LookupXlaRequest>(terms);
    *request.add_keys() = key;
    TestCaller waiting;
    const auto stream =
        Must(LookupXla(answerer, fleet, *store, committer, request, waiting.caller));
    return Must(waiting.Next(*stream)).entries(0).answer();
  }

  const std::string anything =
      "constraints { allow_nondeterministic: true allow_reduced_precision: true }";
  v1::XlaKey key = KeyUnder("9.19.0");
};

TEST_F(XlaLookupTest, AReportStandsInForAMissAndNeverForAMeasurement) {
  EXPECT_EQ(Ask(anything).source(), v1::SOURCE_MISSING);
  Report();
  EXPECT_EQ(Ask(anything).algorithm().algo_id(), 77);
  Measure();
  EXPECT_EQ(Ask(anything).algorithm().algo_id(), 1);
  EXPECT_TRUE(Ask().has_xla_result());
}

TEST_F(XlaLookupTest, AReportOfUnknownNumericsIsTakenForTheWorst) {
  Report();
  EXPECT_THAT(Ask().error(), HasSubstr("not known to meet the constraints"));
}

TEST_F(XlaLookupTest, AnotherCudnnVersionIsAMissThatNamesBoth) {
  Measure();
  key = KeyUnder("9.20.0");
  EXPECT_EQ(Ask().error(), "XLA runs cudnn 9.20.0, and the daemon knows 9.19.0");
}

TEST_F(XlaLookupTest, ABuildKeepsItsMissThroughAReportAndAMeasurement) {
  EXPECT_FALSE(Ask(anything + "build_id: 'b'").has_xla_result());
  Report();
  Measure();
  EXPECT_FALSE(Ask(anything + "build_id: 'b'").has_xla_result());
  EXPECT_TRUE(Ask(anything + "build_id: 'c'").has_xla_result());
}

TEST_F(XlaLookupTest, ReportedFusionsThatAreCutOffEndInAnError) {
  std::vector<v1::Record> records(kMaxProblemsPerCall + 1);
  for (size_t i = 0; i < records.size(); ++i) {
    *records[i].mutable_foreign() =
        Proto<v1::ForeignResult>("kind: 'fusion' scope: 'd' version: '0|'");
    records[i].mutable_foreign()->set_key(absl::StrCat("{", i, "}"));
  }
  Must(committer.Commit(records));
  const auto request =
      Proto<v1::LookupXlaRequest>("module_key { device: 'd' } reported_fusions: true");
  TestCaller waiting;
  const auto stream = Must(LookupXla(answerer, fleet, *store, committer, request, waiting.caller));
  EXPECT_THAT(Must(waiting.Next(*stream)).entries().rbegin()->answer().error(),
              HasSubstr("only the first 10000"));
}

TEST_F(XlaLookupTest, AnUnknownDigestGivesNoProgram) {
  for (const std::string build : {"", "build_id: 'b'", "build_id: 'b'"}) {
    const auto request =
        Proto<v1::LookupXlaRequest>("module_key { device: 'd' } program_digest: 'ab' " + build);
    TestCaller waiting;
    const auto stream =
        Must(LookupXla(answerer, fleet, *store, committer, request, waiting.caller));
    EXPECT_FALSE(Must(waiting.Next(*stream)).has_program());
  }
}

TEST_F(XlaLookupTest, AMeasuredProgramIsPreferredUnlessTheBuildHasHadAnother) {
  const auto push = [&](const std::string& more) {
    Must(PushXla(committer,
                 Proto<v1::PushXlaRequest>("program { device: 'd' digest: 'p' " + more + " }"),
                 ""));
  };
  const auto first_key = [&](const std::string& build_id) {
    auto request = Proto<v1::LookupXlaRequest>("module_key { device: 'd' } program_digest: 'p'");
    request.set_build_id(build_id);
    TestCaller waiting;
    const auto stream =
        Must(LookupXla(answerer, fleet, *store, committer, request, waiting.caller));
    const v1::XlaProgram program = Must(waiting.Next(*stream)).program();
    return program.keys().empty() ? "" : program.keys(0).hlo();
  };
  EXPECT_EQ(first_key("early"), "");
  push("keys { hlo: 'surveyed' }");
  EXPECT_EQ(first_key("middle"), "surveyed");
  push("measured: true keys { hlo: 'measured' }");
  EXPECT_EQ(first_key(""), "measured");
  EXPECT_EQ(first_key("middle"), "surveyed");
  EXPECT_EQ(first_key("early"), "");
}

}  // namespace
}  // namespace autotune
