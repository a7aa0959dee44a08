// Handles requests and replies in their encoded form, where parsing them whole would cost too much.
#ifndef SERVER_WIRE_H_
#define SERVER_WIRE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// Returns INVALID_ARGUMENT if the request is malformed or has too many items, at any depth.
// Millions of empty items fit in a request, and would take far more memory once parsed.
absl::Status ParseRequest(absl::string_view bytes, google::protobuf::Message& request);

// Holds the elements of one repeated field of a request, still encoded, to be parsed in batches.
// They point into the bytes that they came from. A copy goes on from the same element.
class EncodedItems {
 public:
  // Parses all but that field into `rest`. Errors are ParseRequest's.
  static absl::StatusOr<EncodedItems> Split(absl::string_view bytes, int field_number,
                                            google::protobuf::Message& rest);

  // Returns how many elements are left.
  int size() const { return size_; }
  absl::string_view Next();
  // Parses the next ones into `items`: as many as are quick to handle, and at least one.
  template <typename Item>
  absl::Status ParseSome(google::protobuf::RepeatedPtrField<Item>& items) {
    for (size_t bytes = 0; size_ > 0 && !IsFullBatch(items.size(), bytes);) {
      const absl::string_view next = Next();
      bytes += next.size();
      if (absl::Status status = ParseRequest(next, *items.Add()); !status.ok()) return status;
    }
    return absl::OkStatus();
  }
  static bool IsFullBatch(int items, size_t bytes) { return items >= 1000 || bytes >= 512 << 10; }

 private:
  absl::string_view bytes_;
  int field_number_ = 0;
  int size_ = 0;
};

// Holds a LookupRequest with its problems still encoded. They point into the original bytes.
struct EncodedLookup {
  // Errors are ParseRequest's.
  static absl::StatusOr<EncodedLookup> Split(absl::string_view bytes);

  std::vector<absl::string_view> problems;
  // Holds every other field of the request.
  v1::LookupRequest terms;
};

// Returns whether the encoded message sets that field.
bool HasField(absl::string_view bytes, int field_number);

// Adds an encoded Answer to an encoded LookupResponse.
void AppendAnswer(absl::string_view answer, std::string& response);

}  // namespace autotune

#endif  // SERVER_WIRE_H_
