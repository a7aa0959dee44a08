#include "autotune/base/json.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <memory>

#include "autotune/base/json_reader.h"
#include "autotune/base/json_writer.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {

std::string ToJson(const google::protobuf::Message& message, JsonDefaults defaults) {
  constexpr size_t kUsualBytes = 1024;
  std::string json;
  json.reserve(kUsualBytes);
  WriteJson(message.SerializeAsString(), *message.GetDescriptor(), defaults, json);
  return json;
}

std::string JsonString(const std::string& text) {
  google::protobuf::StringValue value;
  value.set_value(text);
  return ToJson(value);
}

absl::Status FromJson(absl::string_view json, google::protobuf::Message& message,
                      JsonUnknown fields) {
  if (std::string bytes;
      ReadUsualJson(json, *message.GetDescriptor(), bytes) && message.ParseFromString(bytes))
    return absl::OkStatus();
  if (!IsUtf8(json)) return Invalid("this is not UTF-8 text");
  google::protobuf::util::JsonParseOptions options;
  options.case_insensitive_enum_parsing = true;
  options.ignore_unknown_fields = fields == JsonUnknown::kIgnore;
  const auto status =
      google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &message, options);
  if (status.ok()) return absl::OkStatus();
  const std::string reason(status.message());
  return Invalid("this is no ", message.GetDescriptor()->name(), " as JSON on one line: ",
                 Truncate(Printable(reason.substr(0, reason.find('\n'))), 200));
}

absl::StatusOr<std::string> EncodedFromJson(absl::string_view json,
                                            const google::protobuf::Message& prototype) {
  if (std::string bytes; ReadUsualJson(json, *prototype.GetDescriptor(), bytes)) return bytes;
  const std::unique_ptr<google::protobuf::Message> message(prototype.New());
  RETURN_IF_ERROR(FromJson(json, *message));
  return message->SerializeAsString();
}

}  // namespace autotune
