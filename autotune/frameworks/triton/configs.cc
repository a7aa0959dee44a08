#include "autotune/frameworks/triton/configs.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "autotune/base/digest.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/triton/settings.h"
#include "autotune/records/records.h"

namespace autotune::triton {
namespace {

constexpr size_t kMaxTextBytes = 256;
constexpr size_t kDigestChars = 64;
constexpr int kMaxTimes = 4096;

absl::Status CheckText(const char* what, const std::string& text) {
  if (!text.empty() && text.size() <= kMaxTextBytes && Printable(text) == text)
    return absl::OkStatus();
  return Invalid(what, " must be 1 to ", kMaxTextBytes, " bytes of printable text");
}

absl::Status CheckScope(const v1::ConfigKey& key) {
  if (!IsTuner(key.tuner())) {
    return Invalid("the tuner ", Quoted(key.tuner()), " is not ",
                   OneOf({kTriton, kInductor, kMaxAutotune, kHelion}));
  }
  RETURN_IF_ERROR(CheckText("the device model", key.device()));
  return CheckText("the tuner's version", key.version());
}

bool IsTime(double time) { return time >= 0 && time < 1e12; }

absl::Status CheckTimes(const v1::KernelConfig& config) {
  if (config.times_us_size() > kMaxTimes)
    return Invalid("there are more than ", kMaxTimes, " times");
  if (!std::ranges::all_of(config.times_us(), IsTime) || !IsTime(config.tuning_time_s()))
    return Invalid("a time is negative, too large or no number");
  if (config.times_us().empty() && !config.has_position()) return absl::OkStatus();
  if (!config.has_position() || config.position() < 0 ||
      config.position() >= config.times_us_size() || config.times_us(config.position()) == 0)
    return Invalid("the position is not that of a config with a time");
  return absl::OkStatus();
}

// Returns the part of a config that a foreign result has no fields for.
v1::KernelConfig ValueOf(v1::KernelConfig config) {
  config.clear_key();
  config.clear_reported_by();
  config.clear_reported_at_unix_s();
  config.clear_revision();
  config.clear_withdrawal();
  return config;
}

}  // namespace

bool IsTuner(const std::string& name) {
  return name == kTriton || name == kInductor || name == kMaxAutotune || name == kHelion;
}

v1::ForeignResult ToForeign(const v1::KernelConfig& config) {
  v1::ForeignResult foreign;
  foreign.set_kind(config.key().tuner());
  foreign.set_scope(config.key().device());
  foreign.set_key(config.key().digest());
  foreign.set_version(config.key().version());
  foreign.set_value(ValueOf(config).SerializeAsString());
  if (const absl::StatusOr<std::string> settings = PlainSettings(config.settings()); settings.ok())
    foreign.set_choice(Digest(*settings));
  foreign.set_reported_by(config.reported_by());
  foreign.set_reported_at_unix_s(config.reported_at_unix_s());
  foreign.set_revision(config.revision());
  if (config.has_withdrawal()) *foreign.mutable_withdrawal() = config.withdrawal();
  return foreign;
}

v1::KernelConfig ToConfig(const v1::ForeignResult& foreign) {
  v1::KernelConfig config;
  if (!config.ParseFromString(foreign.value())) config.Clear();
  config = ValueOf(std::move(config));
  v1::ConfigKey& key = *config.mutable_key();
  key.set_tuner(foreign.kind());
  key.set_device(foreign.scope());
  key.set_digest(foreign.key());
  key.set_version(foreign.version());
  config.set_reported_by(foreign.reported_by());
  config.set_reported_at_unix_s(foreign.reported_at_unix_s());
  config.set_revision(foreign.revision());
  if (foreign.has_withdrawal()) *config.mutable_withdrawal() = foreign.withdrawal();
  return config;
}

absl::Status CheckKey(const v1::ConfigKey& key) {
  RETURN_IF_ERROR(CheckScope(key));
  if (key.digest().size() != kDigestChars ||
      !std::ranges::all_of(key.digest(), absl::ascii_isxdigit))
    return Invalid("the digest is not ", kDigestChars, " hexadecimal digits");
  return absl::OkStatus();
}

absl::Status CheckConfig(const v1::ForeignResult& foreign) {
  v1::KernelConfig config = ToConfig(foreign);
  RETURN_IF_ERROR(CheckKey(config.key()));
  RETURN_IF_ERROR(CheckText("the kernel's name", config.kernel()));
  RETURN_IF_ERROR(PlainSettings(config.settings()).status());
  RETURN_IF_ERROR(CheckTimes(config));
  config.DiscardUnknownFields();
  if (ValueOf(std::move(config)).ByteSizeLong() != foreign.value().size())
    return Invalid("the config has fields that this version does not know; upgrade the daemon");
  return absl::OkStatus();
}

void Summarize(const v1::ForeignResult& foreign, v1::ReportSummary& summary) {
  const v1::KernelConfig config = ToConfig(foreign);
  summary.mutable_tuner()->set_version(foreign.version());
  if (foreign.has_withdrawal()) return;
  summary.set_name(config.kernel());
  summary.set_description(SettingsText(config.settings()));
  if (config.has_position() && CheckTimes(config).ok())
    summary.set_time_us(config.times_us(config.position()));
  summary.set_tuning_time_s(config.tuning_time_s());
}

absl::StatusOr<v1::ConfigReply> LookUp(FrameworkHost& host, const v1::ConfigKey& key) {
  v1::ConfigReply reply;
  if (const absl::Status valid = CheckKey(key); !valid.ok()) {
    reply.set_error(std::string(valid.message()));
    return reply;
  }
  // The prefix also covers longer versions, which sort after this one.
  ASSIGN_OR_RETURN(const std::vector<v1::ForeignResult> stored,
                   host.ForeignResults(
                       ForeignPrefix(key.tuner(), key.device(), key.digest()) + key.version(), 1));
  v1::Answer answer;
  const FrameworkHost::Reply first{{key.digest(), key.device(), key.tuner(), key.version()},
                                   &answer};
  if (!stored.empty() && stored[0].version() == key.version()) {
    *answer.mutable_foreign() = stored[0];
    RETURN_IF_ERROR(host.Freeze({first}));
  } else {
    RETURN_IF_ERROR(host.Recall(first));
  }
  if (!answer.has_foreign()) return reply;
  // A store or a cluster does not know what a program may be given, so that is checked again here.
  if (const absl::Status valid = CheckConfig(answer.foreign()); !valid.ok()) {
    reply.set_error(absl::StrCat("report ", IdOf(answer.foreign()), ": ", valid.message()));
    return reply;
  }
  *reply.mutable_config() = ToConfig(answer.foreign());
  return reply;
}

absl::StatusOr<v1::ConfigReplies> List(FrameworkHost& host, const v1::ListConfigsRequest& request) {
  constexpr int kMostConfigs = 4096;
  constexpr size_t kMostBytes = 8 << 20;
  if (request.limit() < 0 || request.limit() > kMostConfigs)
    return Invalid("the limit must be 0 to ", kMostConfigs);
  const v1::ConfigKey& scope = request.scope();
  RETURN_IF_ERROR(CheckScope(scope));
  ASSIGN_OR_RETURN(
      const std::vector<v1::ForeignResult> stored,
      host.ForeignResults(ForeignPrefix(scope.tuner(), scope.device()), request.limit() + 1));
  v1::ConfigReplies response;
  if (std::ssize(stored) > request.limit()) return response;
  for (const v1::ForeignResult& foreign : stored) {
    if (foreign.version() == scope.version() && CheckConfig(foreign).ok())
      *response.add_replies()->mutable_config() = ToConfig(foreign);
  }
  if (response.ByteSizeLong() > kMostBytes) response.Clear();
  return response;
}

}  // namespace autotune::triton
