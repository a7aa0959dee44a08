#include "autotune/base/json_writer.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <memory>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "autotune/base/encoded_fields.h"

namespace autotune {
namespace {

namespace pb = google::protobuf;
using EncodedFields = absl::InlinedVector<EncodedField, 24>;

// Returns a message's fields in the order of their numbers.
EncodedFields FieldsIn(absl::string_view bytes) {
  EncodedFields fields;
  while (!bytes.empty()) {
    const std::optional<EncodedField> field = TakeField(bytes);
    if (!field) break;
    fields.push_back(*field);
  }
  if (!std::ranges::is_sorted(fields, {}, &EncodedField::number))
    std::ranges::stable_sort(fields, {}, &EncodedField::number);
  return fields;
}

// Returns the field of a wrapper or of a map's entry, or its default.
EncodedField FieldIn(absl::string_view bytes, int number) {
  while (const std::optional<EncodedField> field = TakeField(bytes)) {
    if (field->number() == number) return *field;
  }
  return {};
}

// A message has no cycles, so the recursion ends.
// NOLINTBEGIN(misc-no-recursion)
class JsonWriter {
 public:
  JsonWriter(JsonDefaults defaults, std::string& json) : defaults_(defaults), json_(json) {}

  void Write(absl::string_view bytes, const pb::Descriptor& type) {
    if (type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_UINT64VALUE ||
        type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_STRINGVALUE)
      return WriteValue(FieldIn(bytes, 1), *type.field(0));
    if (type.well_known_type() != pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED) {
      const std::unique_ptr<pb::Message> message(
          pb::MessageFactory::generated_factory()->GetPrototype(&type)->New());
      static_cast<void>(message->ParseFromString(std::string(bytes)));
      return WriteWithLibrary(*message);
    }
    const EncodedFields fields = FieldsIn(bytes);
    json_ += '{';
    for (size_t start = 0, end = 0; defaults_ == JsonDefaults::kOmit && end < fields.size();
         start = end) {
      while (end < fields.size() && fields[end].number() == fields[start].number()) ++end;
      if (const pb::FieldDescriptor* field = type.FindFieldByNumber(fields[start].number()))
        WriteField({&fields[start], end - start}, *field);
    }
    for (int i = 0; defaults_ == JsonDefaults::kPrint && i < type.field_count(); ++i) {
      const pb::FieldDescriptor& field = *type.field(i);
      const auto values =
          std::ranges::equal_range(fields, field.number(), {}, &EncodedField::number);
      if (!values.empty() || !field.has_presence()) WriteField(values, field);
    }
    Close('}');
  }

 private:
  // Each member of an object or a list is followed by a comma, which this takes back from the last.
  void Close(char bracket) {
    if (json_.back() == ',') json_.pop_back();
    json_ += bracket;
  }

  void WriteField(std::span<const EncodedField> values, const pb::FieldDescriptor& field) {
    ((json_ += '"') += field.name()) += "\":";
    if (!field.is_repeated()) {
      WriteValue(values.empty() ? EncodedField() : values.back(), field);
    } else if (field.is_map()) {
      WriteMap(values, *field.message_type());
    } else {
      json_ += '[';
      for (const EncodedField& value : values) WriteElements(value, field);
      Close(']');
    }
    json_ += ',';
  }

  // A list of numbers may be packed into one field.
  void WriteElements(const EncodedField& value, const pb::FieldDescriptor& field) {
    if (!field.is_packable() || (value.tag & 7) != kDelimited) {
      WriteValue(value, field);
      json_ += ',';
      return;
    }
    pb::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(value.payload.data()),
                                   static_cast<int>(value.payload.size()));
    const bool fixed = field.type() == pb::FieldDescriptor::TYPE_DOUBLE;
    for (EncodedField one;
         fixed ? input.ReadLittleEndian64(&one.bits) : input.ReadVarint64(&one.bits); json_ += ',')
      WriteValue(one, field);
  }

  // It fails only for an Any of an unknown type, and no such message is printed.
  void WriteWithLibrary(const pb::Message& message) {
    std::string text;
    static_cast<void>(pb::util::MessageToJsonString(message, &text));
    json_ += text;
  }

  // The protos have only int64 and string as keys, and both are in quotes.
  void WriteMap(std::span<const EncodedField> encoded, const pb::Descriptor& type) {
    absl::InlinedVector<std::pair<EncodedField, EncodedField>, 8> entries;
    for (const EncodedField& entry : encoded)
      entries.emplace_back(FieldIn(entry.payload, 1), FieldIn(entry.payload, 2));
    std::ranges::sort(entries, {}, [](const auto& entry) {
      return std::pair(static_cast<int64_t>(entry.first.bits), entry.first.payload);
    });
    json_ += '{';
    for (const auto& [key, value] : entries) {
      WriteValue(key, *type.field(0));
      json_ += ':';
      WriteValue(value, *type.field(1));
      json_ += ',';
    }
    Close('}');
  }

  // These are all the types that the protos have, which a test checks.
  void WriteValue(const EncodedField& value, const pb::FieldDescriptor& field) {
    switch (field.type()) {
      case pb::FieldDescriptor::TYPE_INT32:
        return WriteInteger(static_cast<int32_t>(value.bits));
      case pb::FieldDescriptor::TYPE_UINT32:
        return WriteInteger(static_cast<uint32_t>(value.bits));
      case pb::FieldDescriptor::TYPE_INT64:
        return WriteInteger(static_cast<int64_t>(value.bits));
      case pb::FieldDescriptor::TYPE_UINT64:
        return WriteInteger(value.bits);
      case pb::FieldDescriptor::TYPE_BOOL:
        return absl::StrAppend(&json_, value.bits != 0 ? "true" : "false");
      case pb::FieldDescriptor::TYPE_DOUBLE:
        return WriteDouble(std::bit_cast<double>(value.bits));
      case pb::FieldDescriptor::TYPE_ENUM:
        return WriteEnum(*field.enum_type(), static_cast<int>(value.bits));
      case pb::FieldDescriptor::TYPE_MESSAGE:
        return Write(value.payload, *field.message_type());
      case pb::FieldDescriptor::TYPE_STRING:
        return WriteString(value.payload);
      case pb::FieldDescriptor::TYPE_BYTES:
        return absl::StrAppend(&json_, "\"", absl::Base64Escape(value.payload), "\"");
      default:
        return absl::StrAppend(&json_, "null");
    }
  }

  // One of 64 bits is in quotes.
  void WriteInteger(auto value) {
    constexpr int kQuotes = sizeof(value) == 8 ? 1 : 0;
    std::array<char, 24> text{'"'};
    char* const end = std::to_chars(&text[kQuotes], &text.back(), value).ptr;
    *end = '"';
    json_.append(text.data(), end + kQuotes - text.data());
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
    // The library reads "-0" as an integer, which loses the sign and so changes a checksum.
    if (value == 0 && std::signbit(value)) return absl::StrAppend(&json_, "-0.0");
    std::array<char, 32> text{};
    const auto print = [&](int digits) {
      return std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr;
    };
    char* end = print(15);
    double read_back = 0;
    std::from_chars(text.begin(), end, read_back);
    json_.append(text.begin(), read_back == value ? end : print(17));
  }

  void WriteString(absl::string_view text) {
    const auto is_plain = [](char c) {
      return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<' && c != '>';
    };
    if (std::ranges::all_of(text, is_plain)) return absl::StrAppend(&json_, "\"", text, "\"");
    pb::StringValue value;
    value.set_value(std::string(text));
    WriteWithLibrary(value);
  }

  const JsonDefaults defaults_;
  std::string& json_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void WriteJson(absl::string_view bytes, const pb::Descriptor& type, JsonDefaults defaults,
               std::string& json) {
  JsonWriter(defaults, json).Write(bytes, type);
}

}  // namespace autotune
