// The configs that tuners of Triton kernels have picked, as the foreign results that the daemon
// keeps. Triton's own tuner, Inductor's two and Helion's all use this one form. Their ends inside a
// program are in client/run/tuners. All functions are thread-safe, and their errors are for users.
#ifndef AUTOTUNE_FRAMEWORKS_TRITON_CONFIGS_H_
#define AUTOTUNE_FRAMEWORKS_TRITON_CONFIGS_H_

#include <string>

#include "absl/status/statusor.h"
#include "autotune/frameworks/host.h"
#include "autotune/v1/admin.pb.h"
#include "autotune/v1/config.pb.h"

namespace autotune::triton {

// Each tuner's name is also the kind of its foreign results, so these must never change.
inline constexpr const char* kTriton = "triton";
inline constexpr const char* kInductor = "inductor";
inline constexpr const char* kMaxAutotune = "maxautotune";
inline constexpr const char* kHelion = "helion";

bool IsTuner(const std::string& name);

// These two convert a config without checking it, and lose nothing.
v1::ForeignResult ToForeign(const v1::KernelConfig& config);
v1::KernelConfig ToConfig(const v1::ForeignResult& foreign);

// These return INVALID_ARGUMENT for a malformed key, or a config that no program may be given.
absl::Status CheckKey(const v1::ConfigKey& key);
absl::Status CheckConfig(const v1::ForeignResult& foreign);

// Fills in the tuner's version, the name, the description and the times.
void Summarize(const v1::ForeignResult& foreign, v1::ReportSummary& summary);

// Returns the config that stands for the key, or the first that the call's build id got. A
// malformed key fails in the reply, so an error is the store's.
absl::StatusOr<v1::ConfigReply> LookUp(FrameworkHost& host, const v1::ConfigKey& key);

// Implements ListConfigs of service.proto. It leaves out any config that LookUp would refuse.
absl::StatusOr<v1::ConfigReplies> List(FrameworkHost& host, const v1::ListConfigsRequest& request);

}  // namespace autotune::triton

#endif  // AUTOTUNE_FRAMEWORKS_TRITON_CONFIGS_H_
