// Turns an encoded message into JSON, ten times as fast as Protocol Buffers 3.21, whose printer
// describes every type anew for each call. It is thread-safe.
#ifndef AUTOTUNE_BASE_JSON_WRITER_H_
#define AUTOTUNE_BASE_JSON_WRITER_H_

#include <google/protobuf/descriptor.h>

#include <string>

#include "autotune/base/json.h"

namespace autotune {

// Appends what ToJson returns for the message that `bytes` encode. As there, unknown fields are
// left out. The library still prints its own types, and strings that need escapes.
void WriteJson(absl::string_view bytes, const google::protobuf::Descriptor& type,
               JsonDefaults defaults, std::string& json);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_JSON_WRITER_H_
