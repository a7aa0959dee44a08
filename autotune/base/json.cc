#include "autotune/base/json.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>
#include <google/protobuf/wrappers.pb.h>

#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

// Protocol Buffers 26 renamed the option.
void SetPrintsDefaults(auto& options, bool value) {
  if constexpr (requires { options.always_print_fields_with_no_presence; }) {
    options.always_print_fields_with_no_presence = value;
  } else {
    options.always_print_primitive_fields = value;
  }
}

}  // namespace

std::string ToJson(const google::protobuf::Message& message, JsonDefaults defaults) {
  namespace pb = google::protobuf;
  static pb::util::TypeResolver* const resolver =
      pb::util::NewTypeResolverForDescriptorPool("types", pb::DescriptorPool::generated_pool());
  // This is what sorts the keys of a map.
  std::string bytes;
  {
    pb::io::StringOutputStream stream(&bytes);
    pb::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    // It fails only past 2 GiB, which no message reaches.
    static_cast<void>(message.SerializeToCodedStream(&coded));
  }
  pb::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  SetPrintsDefaults(options, defaults == JsonDefaults::kPrint);
  std::string json;
  // It fails only for a message with an Any in it, and none is printed.
  static_cast<void>(pb::util::BinaryToJsonString(
      resolver, absl::StrCat("types/", message.GetTypeName()), bytes, &json, options));
  return json;
}

std::string JsonString(const std::string& text) {
  google::protobuf::StringValue value;
  value.set_value(text);
  return ToJson(value);
}

absl::Status FromJson(absl::string_view json, google::protobuf::Message& message,
                      JsonUnknown fields) {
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

}  // namespace autotune
