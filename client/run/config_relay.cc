#include "client/run/config_relay.h"

#include <re2/re2.h>

#include <condition_variable>
#include <fstream>

#include "absl/strings/str_join.h"
#include "autotune/base/text.h"
#include "autotune/problem/device.h"
#include "autotune/records/records.h"

namespace autotune::run {
namespace {

using Step = wire::ConfigCall;

// Returns 0 for a process that has ended, even if nobody has waited for it yet.
pid_t ParentOf(pid_t process) {
  static const RE2 kStat(R"((?s).*\) [^ZX] (\d+) )", RE2::Latin1);
  std::string stat;
  std::getline(std::ifstream(absl::StrCat("/proc/", process, "/stat")), stat, '\0');
  pid_t parent = 0;
  return RE2::PartialMatch(stat, kStat, &parent) ? parent : 0;
}

absl::StatusOr<v1::ConfigReply> OnlyReply(const absl::StatusOr<v1::ConfigReplies>& response) {
  RETURN_IF_ERROR(response.status());
  if (response->replies_size() != 1) return absl::InternalError("the daemon gave no reply");
  return response->replies(0);
}

}  // namespace

ConfigRelay::ConfigRelay(DaemonLink& daemon, const RunOptions& options, Notes& notes)
    : daemon_(daemon),
      options_(options),
      notes_(notes),
      run_id_(NewResultId()),
      may_push_(options.writes) {}

void ConfigRelay::Describe(const wire::ProcessDevices& devices, pid_t from) {
  const MutexLock lock(mutex_);
  for (const auto& [name, device] : devices.by_name())
    models_[{from, name}] = Printable(ModelOf(device));
}

// Inductor compiles in worker processes that must not touch the GPU, so they go by their parent's.
std::string ConfigRelay::ModelOfDevice(pid_t process, const std::string& name) const {
  const MutexLock lock(mutex_);
  for (; process > 0; process = ParentOf(process)) {
    if (const auto found = models_.find({process, name}); found != models_.end())
      return found->second;
  }
  return "";
}

absl::Status ConfigRelay::Call(wire::ConfigCall call, pid_t from, wire::ConfigOutcome& outcome) {
  v1::ConfigKey& key = *call.mutable_config()->mutable_key();
  key.set_device(ModelOfDevice(from, call.device()));
  if (key.device().empty()) return absl::FailedPreconditionError("the device is not described");
  if (call.step() == Step::PREFETCH) {
    Prefetch(call, outcome);
    return absl::OkStatus();
  }
  const absl::StatusOr<v1::ConfigReply> reply = Forward(call, from);
  Count(call, reply.value_or(v1::ConfigReply()));
  if (!reply.ok()) {
    notes_.Say(absl::StrCat("the program's tuners go on without the daemon: ",
                            absl::IsUnimplemented(reply.status()) ? "it runs an older release"
                                                                  : reply.status().message()));
    return reply.status();
  }
  if (!reply->error().empty()) {
    notes_.Say(absl::StrCat("a config of ", key.tuner(), " is not shared: ", reply->error()));
    return Invalid(reply->error());
  }
  if (reply->has_config()) *outcome.mutable_config() = reply->config();
  if (reply->holder() != ClaimOf(key, from).holder()) outcome.set_other_holder(reply->holder());
  outcome.set_may_push(may_push_);
  if (options_.max_wait_s) outcome.set_max_wait_s(*options_.max_wait_s);
  return absl::OkStatus();
}

// A build must hear of each config before it is used, so it gets none ahead of time.
void ConfigRelay::Prefetch(const wire::ConfigCall& call, wire::ConfigOutcome& outcome) {
  if (!options_.build_id.empty()) return;
  v1::ListConfigsRequest request;
  *request.mutable_scope() = call.config().key();
  request.set_limit(call.limit());
  absl::StatusOr<v1::ConfigReplies> listed = daemon_.Ask<v1::ConfigReplies>("ListConfigs", request);
  if (!listed.ok()) return;
  for (v1::ConfigReply& reply : *listed->mutable_replies())
    outcome.add_prefetched()->Swap(reply.mutable_config());
}

void ConfigRelay::ReportHits() {
  constexpr int kKeysPerCall = 1000;
  std::vector<v1::ConfigKey> keys;
  {
    const MutexLock lock(mutex_);
    keys.swap(unreported_hits_);
  }
  v1::LookupConfigsRequest request;
  for (const v1::ConfigKey& key : keys) {
    *request.add_keys() = key;
    if (request.keys_size() < kKeysPerCall && &key != &keys.back()) continue;
    daemon_.Ask<v1::ConfigReplies>("LookupConfigs", request).IgnoreError();
    request.Clear();
  }
}

v1::ClaimConfigRequest ConfigRelay::ClaimOf(const v1::ConfigKey& key, pid_t from) const {
  v1::ClaimConfigRequest request;
  *request.mutable_key() = key;
  request.set_build_id(options_.build_id);
  request.set_holder(absl::StrCat(run_id_, "/", from));
  return request;
}

absl::StatusOr<v1::ConfigReply> ConfigRelay::Forward(const wire::ConfigCall& call, pid_t from) {
  const v1::ConfigKey& key = call.config().key();
  if (call.step() == Step::LOOK_UP) {
    v1::LookupConfigsRequest request;
    *request.add_keys() = key;
    request.set_build_id(options_.build_id);
    return OnlyReply(daemon_.Ask<v1::ConfigReplies>("LookupConfigs", request));
  }
  if (call.step() == Step::TAKEN) {
    v1::ConfigReply reply;
    *reply.mutable_config() = call.config();
    const MutexLock lock(mutex_);
    unreported_hits_.push_back(key);
    return reply;
  }
  if (call.step() == Step::CLAIM && may_push_) {
    absl::StatusOr<v1::ConfigReply> reply = TakeClaim(key, from);
    if (!absl::IsPermissionDenied(reply.status())) return reply;
    may_push_ = false;
    notes_.Say(absl::StrCat("what the program tunes is not shared: ", reply.status().message()));
  }
  if (call.step() == Step::PUSH && may_push_) return Push(call.config(), from);
  v1::ClaimConfigRequest request = ClaimOf(key, from);
  if (call.step() == Step::CLAIM || call.step() == Step::WAIT) {
    request.clear_holder();
  } else if (DropClaim(key, from)) {
    request.set_release(true);
  } else {
    return v1::ConfigReply();
  }
  return daemon_.Ask<v1::ConfigReply>("ClaimConfig", request);
}

absl::StatusOr<v1::ConfigReply> ConfigRelay::TakeClaim(const v1::ConfigKey& key, pid_t from) {
  const v1::ClaimConfigRequest request = ClaimOf(key, from);
  ASSIGN_OR_RETURN(v1::ConfigReply reply, daemon_.Ask<v1::ConfigReply>("ClaimConfig", request));
  if (reply.holder() != request.holder()) return reply;
  const MutexLock lock(claims_mutex_);
  claims_[{from, key.SerializeAsString()}] = request;
  if (!renewer_.joinable())
    renewer_ = std::jthread([this](const std::stop_token& stop) { RenewClaims(stop); });
  return reply;
}

absl::StatusOr<v1::ConfigReply> ConfigRelay::Push(v1::KernelConfig config, pid_t from) {
  DropClaim(config.key(), from);
  config.set_reported_by(HostName());
  v1::PushConfigsRequest request;
  *request.add_configs() = std::move(config);
  request.set_build_id(options_.build_id);
  return OnlyReply(daemon_.Ask<v1::ConfigReplies>("PushConfigs", request));
}

bool ConfigRelay::DropClaim(const v1::ConfigKey& key, pid_t from) {
  const MutexLock lock(claims_mutex_);
  return claims_.erase({from, key.SerializeAsString()}) > 0;
}

void ConfigRelay::RenewClaims(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock idle(mutex);
  while (
      !never.wait_for(idle, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    const MutexLock lock(claims_mutex_);
    for (auto& [claim, request] : claims_) {
      request.set_release(ParentOf(claim.first) == 0);
      daemon_.Ask<v1::ConfigReply>("ClaimConfig", request).IgnoreError();
    }
    std::erase_if(claims_, [](const auto& each) { return each.second.release(); });
  }
}

void ConfigRelay::Count(const wire::ConfigCall& call, const v1::ConfigReply& reply) {
  const bool tuned =
      call.step() == Step::PUSH || call.step() == Step::KEEP || call.step() == Step::REJECT;
  if (!tuned && !reply.has_config()) return;
  const MutexLock lock(mutex_);
  Kernel& kernel = kernels_[call.config().key().SerializeAsString()];
  kernel.key = call.config().key();
  kernel.tuned |= tuned;
  kernel.pushed |= call.step() == Step::PUSH && reply.has_config() &&
                   reply.config().settings() == call.config().settings();
  kernel.saved_s = reply.config().tuning_time_s();
  kernel.waited |= call.step() == Step::WAIT;
}

std::vector<v1::SharedTunings> ConfigRelay::Totals() const {
  std::map<std::pair<std::string, std::string>, v1::SharedTunings> totals;
  const MutexLock lock(mutex_);
  for (const auto& [encoded, kernel] : kernels_) {
    v1::SharedTunings& total = totals[{kernel.key.tuner(), kernel.key.device()}];
    total.set_tuner(kernel.key.tuner());
    total.set_device(kernel.key.device());
    if (kernel.tuned) {
      total.set_tuned(total.tuned() + 1);
      total.set_pushed(total.pushed() + (kernel.pushed ? 1 : 0));
    } else {
      total.set_taken(total.taken() + 1);
      total.set_saved_s(total.saved_s() + (kernel.waited ? 0 : kernel.saved_s));
    }
  }
  std::vector<v1::SharedTunings> all;
  all.reserve(totals.size());
  for (auto& [scope, total] : totals) all.push_back(std::move(total));
  return all;
}

std::string SharedText(const v1::SharedTunings& shared) {
  std::vector<std::string> parts;
  if (shared.taken() > 0) {
    parts.push_back(absl::StrCat(
        Counted(shared.taken(), "config"), " taken",
        shared.saved_s() > 0
            ? absl::StrCat(", which saved ", FormatTime(1e6 * shared.saved_s()), " of tuning")
            : ""));
  }
  if (shared.pushed() > 0)
    parts.push_back(Counted(shared.pushed(), "config") + " tuned and shared");
  if (shared.tuned() > shared.pushed())
    parts.push_back(Counted(shared.tuned() - shared.pushed(), "config") + " tuned and not shared");
  return absl::StrCat(shared.tuner(), ": ", absl::StrJoin(parts, ", "));
}

}  // namespace autotune::run
