#include "server/wire.h"

#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "autotune/base/encoded_fields.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "server/calls.h"

namespace autotune {
namespace {

constexpr uint32_t DelimitedTag(int number) { return TagOf(number, kDelimited); }

absl::Status Malformed() { return Invalid("the request is malformed"); }

absl::Status ForEachField(absl::string_view bytes,
                          absl::FunctionRef<void(const EncodedField&)> take) {
  constexpr int kMostOtherFields = 200;
  for (int count = 0; !bytes.empty(); ++count) {
    if (count == kMaxProblemsPerCall + kMostOtherFields)
      return Invalid("a call takes at most ", kMaxProblemsPerCall, " items");
    const std::optional<EncodedField> field = TakeField(bytes);
    if (!field) return Malformed();
    take(*field);
  }
  return absl::OkStatus();
}

// A parsed field takes at most this much memory, apart from the text in it.
constexpr size_t kMessageBytes = 200;
constexpr size_t kStringBytes = 64;
constexpr size_t kElementBytes = 16;
// The limit leaves room for a model of 10,000 convolutions.
constexpr size_t kMostParsedBytes = 32 << 20;

// No message of the API contains itself, so the depth is bounded.
absl::Status Weigh(absl::string_view bytes, const google::protobuf::Descriptor& type,
                   size_t& parsed_bytes) {
  while (!bytes.empty() && parsed_bytes <= kMostParsedBytes) {
    const std::optional<EncodedField> field = TakeField(bytes);
    if (!field) return Malformed();
    const auto* declared = type.FindFieldByNumber(static_cast<int>(field->tag >> 3));
    if ((field->tag & 7) != kDelimited) {
      parsed_bytes += kElementBytes;
    } else if (declared != nullptr && declared->message_type() != nullptr) {
      parsed_bytes += kMessageBytes;
      RETURN_IF_ERROR(Weigh(field->payload, *declared->message_type(), parsed_bytes));
    } else if (declared != nullptr && declared->is_packable()) {
      parsed_bytes += kElementBytes * field->payload.size();
    } else {
      parsed_bytes += kStringBytes;
    }
  }
  if (parsed_bytes <= kMostParsedBytes) return absl::OkStatus();
  return Invalid("the request has too many parts: parsed, they would pass the limit of ",
                 FormatBytes(kMostParsedBytes));
}

}  // namespace

absl::Status ParseRequest(absl::string_view bytes, google::protobuf::Message& request) {
  // The smallest field has two bytes.
  constexpr size_t kHarmlessBytes = 2048;
  if (size_t parsed_bytes = 0; bytes.size() > kHarmlessBytes) {
    RETURN_IF_ERROR(ForEachField(bytes, [](const EncodedField&) {}));
    RETURN_IF_ERROR(Weigh(bytes, *request.GetDescriptor(), parsed_bytes));
  }
  return request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ? absl::OkStatus()
                                                                              : Malformed();
}

absl::StatusOr<EncodedItems> EncodedItems::Split(absl::string_view bytes, int field_number,
                                                 google::protobuf::Message& rest) {
  EncodedItems items;
  items.bytes_ = bytes;
  items.field_number_ = field_number;
  std::string others;
  RETURN_IF_ERROR(ForEachField(bytes, [&](const EncodedField& field) {
    if (field.tag == DelimitedTag(field_number)) {
      ++items.size_;
    } else {
      absl::StrAppend(&others, field.whole);
    }
  }));
  RETURN_IF_ERROR(ParseRequest(others, rest));
  return items;
}

absl::string_view EncodedItems::Next() {
  --size_;
  for (;;) {
    if (const EncodedField field = *TakeField(bytes_); field.tag == DelimitedTag(field_number_))
      return field.payload;
  }
}

absl::StatusOr<EncodedLookup> EncodedLookup::Split(absl::string_view bytes) {
  EncodedLookup lookup;
  ASSIGN_OR_RETURN(
      EncodedItems problems,
      EncodedItems::Split(bytes, v1::LookupRequest::kProblemsFieldNumber, lookup.terms));
  lookup.problems.reserve(problems.size());
  while (problems.size() > 0) lookup.problems.push_back(problems.Next());
  return lookup;
}

bool HasField(absl::string_view bytes, int field_number) {
  bool found = false;
  ForEachField(bytes, [&](const EncodedField& field) {
    found |= static_cast<int>(field.tag >> 3) == field_number;
  }).IgnoreError();
  return found;
}

void AppendAnswer(absl::string_view answer, std::string& response) {
  AppendDelimited(v1::LookupResponse::kAnswersFieldNumber, answer, response);
}

}  // namespace autotune
