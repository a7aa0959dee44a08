#include "autotune/frameworks/triton/configs.h"

#include "autotune/frameworks/frameworks.h"
#include "autotune/frameworks/triton/settings.h"
#include "autotune/records/records.h"
#include "tests/support/testing.h"

namespace autotune::triton {
namespace {

v1::KernelConfig Config() {
  auto config = Proto<v1::KernelConfig>(R"(
      key { tuner: "triton" device: "H100" version: "3.9.0" } kernel: "add"
      settings: '{"num_warps": 4, "BLOCK": 64}' times_us: [0, 7, 9] position: 1 tuning_time_s: 2)");
  config.mutable_key()->set_digest(std::string(64, 'a'));
  return config;
}

TEST(Settings, PlainValuesComeBackInOneSpelling) {
  EXPECT_EQ(
      Must(PlainSettings(R"({ "b": [[1, 2], "tensor_descriptor", ""], "a": 0.5, "c": null })")),
      R"({"a":0.5,"b":[[1,2],"tensor_descriptor",""],"c":null})");
  EXPECT_EQ(SettingsText(R"({"b": [1, "x"], "a": true, "ir_override": null})"), "a=true b=[1,x]");
}

TEST(Settings, WhatCouldBeCodeIsRefusedByName) {
  for (const auto& [json, reason] : std::vector<std::pair<std::string, std::string>>{
           {R"({"a": "/tmp/kernel.ptx"})", "the setting a "},
           {R"x({"a": ["os.system()"]})x", "the setting a "},
           {R"({"a": {"b": 1}})", "the setting a "},
           {R"({"a": [[[[1]]]]})", "the setting a "},
           {R"({"a": ")" + std::string(65, 'x') + R"("})", "the setting a "},
           {R"({"a=1": 1})", "no name of a setting"},
           {R"({"ir_override": "kernel"})", "ir_override names code"},
           {R"({"pre_hook": 1})", "pre_hook names code"},
           {R"({"advanced_controls_file": "acf"})", "advanced_controls_file names code"},
           {"[1]", "no JSON object"},
           {R"({"a": 1e999})", "no JSON object"},
           {R"({"a": )" + std::string(4000, '[') + std::string(4000, ']') + "}", "the setting a "},
           {std::string(9000, ' ') + "{}", "larger than the limit"}}) {
    EXPECT_TRUE(Fails(PlainSettings(json), Code::kInvalidArgument, reason)) << json;
  }
}

TEST(Configs, AMalformedOneIsRefusedWithTheCause) {
  Must(CheckConfig(ToForeign(Config())));
  for (const auto& [change, reason] : std::vector<std::pair<std::string, std::string>>{
           {R"(key { tuner: "tvm" })", "is not triton, inductor"},
           {R"(key { digest: "abc" })", "64 hexadecimal digits"},
           {R"(key { version: "3\n" })", "the tuner's version"},
           {R"(kernel: "\033[2J")", "the kernel's name"},
           {"position: 0", "the position"},
           {"position: 3", "the position"},
           {"times_us: nan", "a time"},
           {"tuning_time_s: -1", "a time"}}) {
    v1::KernelConfig config = Config();
    config.MergeFrom(Proto<v1::KernelConfig>(change));
    EXPECT_TRUE(Fails(CheckConfig(ToForeign(config)), Code::kInvalidArgument, reason)) << change;
  }
}

TEST(Configs, TheChoiceIgnoresTimesAndSpelling) {
  v1::KernelConfig other = Config();
  other.set_settings(R"({"BLOCK":64,"num_warps":4})");
  other.set_times_us(1, 8);
  EXPECT_EQ(ToForeign(other).choice(), ToForeign(Config()).choice());
  other.set_settings(R"({"BLOCK":32,"num_warps":4})");
  EXPECT_NE(ToForeign(other).choice(), ToForeign(Config()).choice());
}

TEST(Configs, AnExportReadsBackAndIsCheckedAgain) {
  v1::Record stored;
  *stored.mutable_foreign() = ToForeign(Config());
  v1::Record line = stored;
  frameworks::ToExport(line);
  EXPECT_EQ(line.foreign_config().kernel(), "add");
  v1::Record edited = line;
  Seal(line);
  Must(frameworks::FromExport(line));
  EXPECT_EQ(line.SerializeAsString(), stored.SerializeAsString());

  edited.mutable_foreign_config()->set_settings(R"({"ir_override": "x"})");
  EXPECT_TRUE(Fails(frameworks::FromExport(edited), Code::kInvalidArgument, "names code"));
}

}  // namespace
}  // namespace autotune::triton
