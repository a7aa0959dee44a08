// Checks that a kernel's settings are plain data. Programs across a fleet compile what they are
// given, so no setting may be a path, a hook or a piece of code. Both functions are thread-safe.
#ifndef AUTOTUNE_FRAMEWORKS_TRITON_SETTINGS_H_
#define AUTOTUNE_FRAMEWORKS_TRITON_SETTINGS_H_

#include <string>

#include "absl/status/statusor.h"

namespace autotune::triton {

// Returns the JSON with its names sorted and no spaces. INVALID_ARGUMENT names the first setting
// that breaks the rules in config.proto.
absl::StatusOr<std::string> PlainSettings(const std::string& json);

// Returns a text like "BLOCK=64 num_warps=4", which leaves out null and empty values.
std::string SettingsText(const std::string& json);

}  // namespace autotune::triton

#endif  // AUTOTUNE_FRAMEWORKS_TRITON_SETTINGS_H_
