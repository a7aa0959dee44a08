#include "server/rpc/config_calls.h"

#include "autotune/base/status.h"
#include "autotune/frameworks/triton/configs.h"
#include "autotune/records/records.h"
#include "server/serving/foreign_results.h"

namespace autotune {
namespace {

std::string ClaimSubject(const v1::ConfigKey& key) {
  return ForeignPrefix(key.tuner(), key.device(), key.digest()) + key.version();
}

}  // namespace

DaemonHost ConfigCalls::HostFor(const std::string& build_id) {
  return {answerer_, fleet_, store_, {store_, committer_, build_id, {}, /*tunes=*/false}};
}

absl::StatusOr<v1::ConfigReply> ConfigCalls::Standing(const v1::ConfigKey& key,
                                                      const std::string& build_id) {
  RETURN_IF_ERROR(store_.Trustworthy());
  DaemonHost host = HostFor(build_id);
  return triton::LookUp(host, key);
}

absl::StatusOr<v1::ConfigReplies> ConfigCalls::Lookup(const v1::LookupConfigsRequest& request) {
  RETURN_IF_ERROR(CheckLimits(request.keys_size(), request.build_id(), {}));
  v1::ConfigReplies response;
  for (const v1::ConfigKey& key : request.keys()) {
    v1::ConfigReply& reply = *response.add_replies();
    ASSIGN_OR_RETURN(reply, Standing(key, request.build_id()));
    if (!triton::IsTuner(key.tuner())) continue;
    v1::DaemonStats::Tuner counts;
    reply.has_config() ? counts.set_hits(1) : counts.set_misses(1);
    monitor_.CountForTuner(key.tuner(), counts);
  }
  return response;
}

absl::StatusOr<v1::ConfigReplies> ConfigCalls::List(const v1::ListConfigsRequest& request) {
  RETURN_IF_ERROR(store_.Trustworthy());
  DaemonHost host = HostFor("");
  return triton::List(host, request);
}

absl::StatusOr<v1::ConfigReplies> ConfigCalls::Push(const v1::PushConfigsRequest& request,
                                                    const std::string& caller) {
  RETURN_IF_ERROR(CheckLimits(request.configs_size(), request.build_id(), {}));
  ForeignVerdicts verdicts;
  for (const v1::KernelConfig& config : request.configs()) {
    verdicts.emplace_back(triton::ToForeign(config));
    if (const absl::Status valid = triton::CheckConfig(*verdicts.back()); !valid.ok())
      verdicts.back() = valid;
  }
  RETURN_IF_ERROR(PushForeignResults(committer_, caller, verdicts));
  v1::ConfigReplies response;
  for (int i = 0; i < request.configs_size(); ++i) {
    const v1::ConfigKey& key = request.configs(i).key();
    v1::ConfigReply& reply = *response.add_replies();
    v1::DaemonStats::Tuner counts;
    if (verdicts[i].ok()) {
      ASSIGN_OR_RETURN(reply, Standing(key, request.build_id()));
      counts.set_accepted(1);
    } else {
      reply.set_error(std::string(verdicts[i].status().message()));
      counts.set_refused(1);
    }
    claims_.Release(ClaimSubject(key), "");
    if (triton::IsTuner(key.tuner())) monitor_.CountForTuner(key.tuner(), counts);
  }
  return response;
}

absl::StatusOr<v1::ConfigReply> ConfigCalls::Claim(const v1::ClaimConfigRequest& request) {
  RETURN_IF_ERROR(CheckLimits(1, request.build_id(), {}));
  RETURN_IF_ERROR(triton::CheckKey(request.key()));
  if (request.holder().size() > 64 || (request.release() && request.holder().empty()))
    return Invalid("give a holder of up to 64 bytes");
  const std::string subject = ClaimSubject(request.key());
  if (request.release()) claims_.Release(subject, request.holder());
  // A push stores its config before it ends the claim, so in this order one of the two is seen.
  const std::string holder = claims_.Claim(subject, request.release() ? "" : request.holder());
  ASSIGN_OR_RETURN(v1::ConfigReply reply, Standing(request.key(), request.build_id()));
  reply.has_config() ? claims_.Release(subject, "") : reply.set_holder(holder);
  return reply;
}

}  // namespace autotune
