#include "autotune/base/encoded_fields.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

namespace autotune {

std::optional<EncodedField> TakeField(absl::string_view& bytes) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  EncodedField field{.tag = input.ReadTag()};
  int size = 0;
  bool read = false;
  if (const uint32_t type = field.tag & 7; type == kVarint) {
    read = field.tag != 0 && input.ReadVarint64(&field.bits);
  } else if (type == kDelimited) {
    read = input.ReadVarintSizeAsInt(&size) && input.Skip(size);
  } else if (type == kFixed64) {
    read = input.ReadLittleEndian64(&field.bits);
  } else if (uint32_t bits = 0; type == kFixed32) {
    read = input.ReadLittleEndian32(&bits);
    field.bits = bits;
  }
  if (!read) return std::nullopt;
  field.whole = bytes.substr(0, input.CurrentPosition());
  field.payload = field.whole.substr(field.whole.size() - size);
  bytes.remove_prefix(field.whole.size());
  return field;
}

void AppendVarint(uint64_t value, std::string& bytes) {
  if (value < 0x80) return bytes.push_back(static_cast<char>(value));
  std::array<uint8_t, 10> encoded{};
  bytes.append(encoded.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
                                   value, encoded.data()));
}

void AppendDelimited(int number, absl::string_view payload, std::string& bytes) {
  AppendVarint(TagOf(number, kDelimited), bytes);
  AppendVarint(payload.size(), bytes);
  bytes.append(payload.data(), payload.size());
}

// NOLINTNEXTLINE(misc-no-recursion): no message of the API contains itself.
bool HasOnlyKnownFields(absl::string_view bytes, const google::protobuf::Descriptor& type) {
  while (!bytes.empty()) {
    const std::optional<EncodedField> field = TakeField(bytes);
    const auto* declared = field ? type.FindFieldByNumber(field->number()) : nullptr;
    if (declared == nullptr) return false;
    if (!field->payload.empty() && declared->message_type() != nullptr &&
        !HasOnlyKnownFields(field->payload, *declared->message_type()))
      return false;
  }
  return true;
}

}  // namespace autotune
