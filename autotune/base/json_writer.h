// Writes a message as JSON, several times as fast as Protocol Buffers 3.21, whose printer describes
// every type anew for each call. Only json.cc should use it. It is thread-safe.
#ifndef AUTOTUNE_BASE_JSON_WRITER_H_
#define AUTOTUNE_BASE_JSON_WRITER_H_

#include <google/protobuf/message.h>

#include <string>

#include "autotune/base/json.h"

namespace autotune {

// Appends what ToJson returns. The library still prints its own types, and strings that need
// escapes.
void WriteJson(const google::protobuf::Message& message, JsonDefaults defaults, std::string& json);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_JSON_WRITER_H_
