#include "client/formats/json_lines.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "client/formats/cells.h"

namespace autotune {

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_primitive_fields = true;
  std::string json;
  // It fails only for a message with an Any in it, and there is none.
  static_cast<void>(google::protobuf::util::MessageToJsonString(message, &json, options));
  return json;
}

std::string JsonString(const std::string& text) {
  google::protobuf::StringValue value;
  value.set_value(text);
  return ToJson(value);
}

absl::Status FromJson(absl::string_view json, google::protobuf::Message& message) {
  if (!IsUtf8(json)) return Invalid("this is not UTF-8 text");
  google::protobuf::util::JsonParseOptions options;
  options.case_insensitive_enum_parsing = true;
  const auto status =
      google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &message, options);
  if (status.ok()) return absl::OkStatus();
  const std::string reason = status.message().ToString();
  return Invalid("this is no ", message.GetDescriptor()->name(), " as JSON on one line: ",
                 Truncate(Printable(reason.substr(0, reason.find('\n'))), 200));
}

bool IsJsonLines(absl::string_view head) {
  return absl::StartsWith(absl::StripLeadingAsciiWhitespace(head), "{");
}

absl::Status ReadJsonLines(TextFile& file, const Defaults& defaults, const InputSink& sink) {
  for (absl::string_view line;;) {
    ASSIGN_OR_RETURN(const bool more, file.ReadLine(line));
    if (!more) return absl::OkStatus();
    const std::string json = Trimmed(line);
    if (json.empty()) continue;
    v1::Problem description;
    const absl::Status parsed = FromJson(json, description);
    Input input{description.name(), parsed.ok() ? CompleteProblem(description, defaults) : parsed};
    if (!input.problem.ok()) input.problem = At(file.Where(), input.problem.status());
    RETURN_IF_ERROR(sink(std::move(input)));
  }
}

}  // namespace autotune
