// Converts protos to and from JSON. All functions are thread-safe.
#ifndef AUTOTUNE_BASE_JSON_H_
#define AUTOTUNE_BASE_JSON_H_

#include <google/protobuf/message.h>

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace autotune {

enum class JsonDefaults : uint8_t { kPrint, kOmit };

// Returns one line, with the proto's own field names. Equal messages give equal text.
std::string ToJson(const google::protobuf::Message& message,
                   JsonDefaults defaults = JsonDefaults::kPrint);
std::string JsonString(const std::string& text);

enum class JsonUnknown : uint8_t { kRefuse, kIgnore };
absl::Status FromJson(absl::string_view json, google::protobuf::Message& message,
                      JsonUnknown fields = JsonUnknown::kRefuse);
// Returns the encoded form of what FromJson would give for a message like `prototype`.
absl::StatusOr<std::string> EncodedFromJson(absl::string_view json,
                                            const google::protobuf::Message& prototype);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_JSON_H_
