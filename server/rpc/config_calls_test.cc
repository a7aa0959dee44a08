#include "server/rpc/config_calls.h"

#include "autotune/frameworks/triton/configs.h"
#include "server/admin/reports.h"
#include "tests/support/rig.h"

namespace autotune {
namespace {

class ConfigCallsTest : public ::testing::Test, protected Rig {
 protected:
  ConfigCallsTest() { key.set_digest(std::string(64, 'a')); }

  v1::KernelConfig ConfigWith(const std::string& settings) const {
    v1::KernelConfig config;
    *config.mutable_key() = key;
    config.set_kernel("add");
    config.set_settings(settings);
    return config;
  }
  v1::ConfigReply Push(const std::string& settings, const std::string& build_id = "") {
    v1::PushConfigsRequest request;
    *request.add_configs() = ConfigWith(settings);
    request.set_build_id(build_id);
    return Must(calls.Push(request, "")).replies(0);
  }
  v1::ConfigReply LookUp(const std::string& build_id = "") {
    v1::LookupConfigsRequest request;
    *request.add_keys() = key;
    request.set_build_id(build_id);
    return Must(calls.Lookup(request)).replies(0);
  }
  v1::ConfigReply Claim(const std::string& terms) {
    auto request = Proto<v1::ClaimConfigRequest>(terms);
    *request.mutable_key() = key;
    return Must(calls.Claim(request));
  }
  void Withdraw(bool deny) {
    v1::WithdrawReportRequest request;
    request.set_id(Must(ListReports(*store, {})).reports(0).id().substr(0, 8));
    request.set_deny(deny);
    Must(WithdrawReport(*store, committer, request));
  }

  v1::ConfigKey key = Proto<v1::ConfigKey>(R"(tuner: "triton" device: "H100" version: "3.9")");
  ConfigCalls calls{answerer, fleet, *store, committer, monitor};
};

TEST_F(ConfigCallsTest, TheFirstStandsAndALaterPusherGetsIt) {
  EXPECT_FALSE(LookUp().has_config());
  EXPECT_EQ(Push(R"({"a":1})").config().settings(), R"({"a":1})");
  EXPECT_EQ(Push(R"({"a":2})").config().settings(), R"({"a":1})");
  EXPECT_EQ(LookUp().config().settings(), R"({"a":1})");
}

TEST_F(ConfigCallsTest, EachPartOfTheKeyKeepsResultsApart) {
  Push("{}");
  const v1::ConfigKey pushed = key;
  for (const char* change :
       {R"(tuner: "helion")", R"(device: "H200")", R"(version: "3.9.1")", R"(version: "3")"}) {
    (key = pushed).MergeFrom(Proto<v1::ConfigKey>(change));
    EXPECT_FALSE(LookUp().has_config()) << change;
  }
}

TEST_F(ConfigCallsTest, AListHasAllOfOneVersionOrNothing) {
  Push("{}");
  key.set_version("3.6");
  Push(R"({"a":1})");
  v1::ListConfigsRequest request;
  *request.mutable_scope() = key;
  request.set_limit(1);
  EXPECT_THAT(Must(calls.List(request)).replies(), IsEmpty());
  request.set_limit(2);
  const v1::ConfigReplies listed = Must(calls.List(request));
  ASSERT_EQ(listed.replies_size(), 1);
  EXPECT_EQ(listed.replies(0).config().settings(), R"({"a":1})");
}

TEST_F(ConfigCallsTest, ABuildKeepsItsFirstConfigButNoMiss) {
  EXPECT_FALSE(LookUp("b1").has_config());
  Push(R"({"a":1})", "b1");
  Withdraw(/*deny=*/false);
  EXPECT_FALSE(LookUp().has_config());
  EXPECT_EQ(LookUp("b1").config().settings(), R"({"a":1})");
  EXPECT_EQ(Push(R"({"a":2})", "b1").config().settings(), R"({"a":1})");
  EXPECT_EQ(LookUp("b2").config().settings(), R"({"a":2})");
}

TEST_F(ConfigCallsTest, ADeniedChoiceCannotComeBack) {
  Push(R"({"a":1})");
  Withdraw(/*deny=*/true);
  EXPECT_THAT(Push(R"({ "a": 1 })").error(), HasSubstr("is denied"));
  EXPECT_EQ(Push(R"({"a":2})").config().settings(), R"({"a":2})");
}

TEST_F(ConfigCallsTest, ABadConfigIsRefusedAlone) {
  v1::PushConfigsRequest request;
  *request.add_configs() = ConfigWith(R"({"a":"../x"})");
  *request.add_configs() = ConfigWith(R"({"a":"x"})");
  const v1::ConfigReplies response = Must(calls.Push(request, ""));
  EXPECT_THAT(response.replies(0).error(), HasSubstr("the setting a"));
  EXPECT_EQ(response.replies(1).config().settings(), R"({"a":"x"})");
  EXPECT_EQ(monitor.Counts().tuners().at("triton").refused(), 1);
}

TEST_F(ConfigCallsTest, ABadConfigThatReachedTheStoreIsNotServed) {
  v1::Record record;
  *record.mutable_foreign() = triton::ToForeign(ConfigWith(R"({"ir_override":"x"})"));
  Must(committer.Commit(record));
  EXPECT_FALSE(LookUp().has_config());
  EXPECT_THAT(LookUp().error(), HasSubstr("names code"));
}

TEST_F(ConfigCallsTest, OneCallerHoldsTheClaimUntilItReleasesOrAnyonePushes) {
  EXPECT_EQ(Claim("").holder(), "");
  EXPECT_EQ(Claim("holder: 'a'").holder(), "a");
  EXPECT_EQ(Claim("holder: 'b'").holder(), "a");
  EXPECT_EQ(Claim("holder: 'b' release: true").holder(), "a");
  EXPECT_EQ(Claim("holder: 'a' release: true").holder(), "");
  EXPECT_EQ(Claim("holder: 'b'").holder(), "b");
  Push("{}");
  EXPECT_TRUE(Claim("holder: 'c'").has_config());
  Withdraw(/*deny=*/false);
  EXPECT_EQ(Claim("").holder(), "");
}

TEST(Claims, OneThatIsNotRenewedEnds) {
  Claims claims(absl::Milliseconds(20));
  EXPECT_EQ(claims.Claim("kernel", "a"), "a");
  EXPECT_TRUE(Eventually([&] { return claims.Claim("kernel", "b") == "b"; }));
}

}  // namespace
}  // namespace autotune
