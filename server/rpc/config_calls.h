// The server's end of the calls that share kernels' configs. The adapter in
// autotune/frameworks/triton knows their form, and config.proto has the contracts. Thread-safe.
#ifndef SERVER_RPC_CONFIG_CALLS_H_
#define SERVER_RPC_CONFIG_CALLS_H_

#include <string>

#include "absl/status/statusor.h"
#include "server/monitor.h"
#include "server/serving/claims.h"
#include "server/serving/framework_host.h"

namespace autotune {

// The references must outlive it.
class ConfigCalls {
 public:
  ConfigCalls(Answerer& answerer, const Fleet& fleet, Store& store, Committer& committer,
              Monitor& monitor)
      : answerer_(answerer),
        fleet_(fleet),
        store_(store),
        committer_(committer),
        monitor_(monitor) {}

  absl::StatusOr<v1::ConfigReplies> Lookup(const v1::LookupConfigsRequest& request);
  absl::StatusOr<v1::ConfigReplies> List(const v1::ListConfigsRequest& request);
  // A `caller` that is not empty overrides each config's `reported_by`.
  absl::StatusOr<v1::ConfigReplies> Push(const v1::PushConfigsRequest& request,
                                         const std::string& caller);
  absl::StatusOr<v1::ConfigReply> Claim(const v1::ClaimConfigRequest& request);

 private:
  DaemonHost HostFor(const std::string& build_id);
  absl::StatusOr<v1::ConfigReply> Standing(const v1::ConfigKey& key, const std::string& build_id);

  Answerer& answerer_;
  const Fleet& fleet_;
  Store& store_;
  Committer& committer_;
  Monitor& monitor_;
  Claims claims_;
};

}  // namespace autotune

#endif  // SERVER_RPC_CONFIG_CALLS_H_
