#include "autotune/base/json_writer.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace autotune {
namespace {

namespace pb = google::protobuf;

// A message has no cycles, so the recursion ends.
// NOLINTBEGIN(misc-no-recursion)
class JsonWriter {
 public:
  JsonWriter(JsonDefaults defaults, std::string& json) : defaults_(defaults), json_(json) {}

  void Write(const pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    const pb::Reflection& reflection = *message.GetReflection();
    if (type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_UINT64VALUE ||
        type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_STRINGVALUE)
      return WriteValue(message, reflection, *type.field(0), -1);
    if (type.well_known_type() != pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED)
      return WriteWithLibrary(message);
    std::vector<const pb::FieldDescriptor*> fields;
    fields.reserve(type.field_count());
    if (defaults_ == JsonDefaults::kOmit) reflection.ListFields(message, &fields);
    for (int i = 0; defaults_ == JsonDefaults::kPrint && i < type.field_count(); ++i) {
      const pb::FieldDescriptor* field = type.field(i);
      if (!field->has_presence() || reflection.HasField(message, field)) fields.push_back(field);
    }
    json_ += '{';
    for (const pb::FieldDescriptor* field : fields) {
      json_.append(field == fields.front() ? "\"" : ",\"").append(field->name()).append("\":");
      if (field->is_map()) {
        WriteMap(message, *field);
      } else if (field->is_repeated()) {
        json_ += '[';
        for (int i = 0, size = reflection.FieldSize(message, field); i < size; ++i) {
          if (i > 0) json_ += ',';
          WriteValue(message, reflection, *field, i);
        }
        json_ += ']';
      } else {
        WriteValue(message, reflection, *field, -1);
      }
    }
    json_ += '}';
  }

 private:
  // It fails only for an Any of an unknown type, and no such message is printed.
  void WriteWithLibrary(const pb::Message& message) {
    std::string text;
    static_cast<void>(pb::util::MessageToJsonString(message, &text));
    json_ += text;
  }

  // The protos have only integers and strings as keys, and both are in quotes.
  void WriteMap(const pb::Message& message, const pb::FieldDescriptor& field) {
    const pb::FieldDescriptor* key = field.message_type()->map_key();
    std::vector<const pb::Message*> entries(message.GetReflection()->FieldSize(message, &field));
    for (int i = 0; i < std::ssize(entries); ++i)
      entries[i] = &message.GetReflection()->GetRepeatedMessage(message, &field, i);
    json_ += '{';
    if (!entries.empty()) {
      const pb::Reflection& reflection = *entries[0]->GetReflection();
      std::ranges::sort(entries, [&](const pb::Message* a, const pb::Message* b) {
        return key->cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING
                   ? reflection.GetString(*a, key) < reflection.GetString(*b, key)
                   : reflection.GetInt64(*a, key) < reflection.GetInt64(*b, key);
      });
      for (const pb::Message* entry : entries) {
        if (entry != entries.front()) json_ += ',';
        WriteValue(*entry, reflection, *key, -1);
        json_ += ':';
        WriteValue(*entry, reflection, *field.message_type()->map_value(), -1);
      }
    }
    json_ += '}';
  }

  // `index` is -1 for a field that is not repeated.
  void WriteValue(const pb::Message& message, const pb::Reflection& reflection,
                  const pb::FieldDescriptor& field, int index) {
#define AUTOTUNE_GET(Type)                           \
  (index < 0 ? reflection.Get##Type(message, &field) \
             : reflection.GetRepeated##Type(message, &field, index))
    switch (field.cpp_type()) {
      case pb::FieldDescriptor::CPPTYPE_INT32:
        return absl::StrAppend(&json_, AUTOTUNE_GET(Int32));
      case pb::FieldDescriptor::CPPTYPE_UINT32:
        return absl::StrAppend(&json_, AUTOTUNE_GET(UInt32));
      case pb::FieldDescriptor::CPPTYPE_INT64:
        return absl::StrAppend(&json_, "\"", AUTOTUNE_GET(Int64), "\"");
      case pb::FieldDescriptor::CPPTYPE_UINT64:
        return absl::StrAppend(&json_, "\"", AUTOTUNE_GET(UInt64), "\"");
      case pb::FieldDescriptor::CPPTYPE_BOOL:
        return absl::StrAppend(&json_, AUTOTUNE_GET(Bool) ? "true" : "false");
      case pb::FieldDescriptor::CPPTYPE_FLOAT:
        return WriteDouble(AUTOTUNE_GET(Float));
      case pb::FieldDescriptor::CPPTYPE_DOUBLE:
        return WriteDouble(AUTOTUNE_GET(Double));
      case pb::FieldDescriptor::CPPTYPE_ENUM:
        return WriteEnum(*field.enum_type(), AUTOTUNE_GET(EnumValue));
      case pb::FieldDescriptor::CPPTYPE_MESSAGE:
        return Write(AUTOTUNE_GET(Message));
      case pb::FieldDescriptor::CPPTYPE_STRING:
        if (field.type() != pb::FieldDescriptor::TYPE_BYTES)
          return WriteString(AUTOTUNE_GET(String));
        return absl::StrAppend(&json_, "\"", absl::Base64Escape(AUTOTUNE_GET(String)), "\"");
    }
#undef AUTOTUNE_GET
  }

  void WriteEnum(const pb::EnumDescriptor& type, int number) {
    const pb::EnumValueDescriptor* value = type.FindValueByNumber(number);
    value != nullptr ? absl::StrAppend(&json_, "\"", value->name(), "\"")
                     : absl::StrAppend(&json_, number);
  }

  // The library takes 15 digits if they are enough, and else 17. Exports keep their bytes that way.
  void WriteDouble(double value) {
    if (!std::isfinite(value))
      return absl::StrAppend(&json_, std::isnan(value) ? "\"NaN\""
                                     : value > 0       ? "\"Infinity\""
                                                       : "\"-Infinity\"");
    std::array<char, 32> text{};
    const auto print = [&](int digits) {
      return std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr;
    };
    char* end = print(15);
    double read_back = 0;
    std::from_chars(text.begin(), end, read_back);
    json_.append(text.begin(), read_back == value ? end : print(17));
  }

  void WriteString(const std::string& text) {
    const auto is_plain = [](char c) {
      return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<' && c != '>';
    };
    if (std::ranges::all_of(text, is_plain)) return absl::StrAppend(&json_, "\"", text, "\"");
    pb::StringValue value;
    value.set_value(text);
    WriteWithLibrary(value);
  }

  const JsonDefaults defaults_;
  std::string& json_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void WriteJson(const pb::Message& message, JsonDefaults defaults, std::string& json) {
  JsonWriter(defaults, json).Write(message);
}

}  // namespace autotune
