// Walks the fields of an encoded proto without parsing it, where parsing would cost too much. All
// functions are thread-safe, and what they return points into their argument.
#ifndef AUTOTUNE_BASE_ENCODED_FIELDS_H_
#define AUTOTUNE_BASE_ENCODED_FIELDS_H_

#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace autotune {

// The wire type is the low three bits of a tag. No message of the API has groups.
enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr uint32_t TagOf(int number, WireType type) { return number << 3 | type; }

struct EncodedField {
  int number() const { return static_cast<int>(tag >> 3); }

  uint32_t tag = 0;
  absl::string_view whole;
  // A delimited field has a payload, and any other has bits.
  absl::string_view payload;
  uint64_t bits = 0;
};

// Takes one field off the front of `bytes`. Returns nothing if it is malformed.
std::optional<EncodedField> TakeField(absl::string_view& bytes);

void AppendVarint(uint64_t value, std::string& bytes);
void AppendDelimited(int number, absl::string_view payload, std::string& bytes);

// Returns whether this release knows every field of the message, and of those within it.
bool HasOnlyKnownFields(absl::string_view bytes, const google::protobuf::Descriptor& type);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_ENCODED_FIELDS_H_
