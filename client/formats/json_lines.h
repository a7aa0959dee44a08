// Protos as JSON, one to a line.
#ifndef AUTOTUNE_CLIENT_FORMATS_JSON_LINES_H_
#define AUTOTUNE_CLIENT_FORMATS_JSON_LINES_H_

#include <string>

#include "absl/status/status.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

// With the proto's own field names, and with fields at their default too.
std::string ToJson(const google::protobuf::Message& message);

std::string JsonString(const std::string& text);

// An unknown field is an error.
absl::Status FromJson(absl::string_view json, google::protobuf::Message& message);

bool IsJsonLines(absl::string_view head);

// Each line is an autotune.v1.Problem. A bad line fails alone.
absl::Status ReadJsonLines(TextFile& file, const Defaults& defaults, const InputSink& sink);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_JSON_LINES_H_
