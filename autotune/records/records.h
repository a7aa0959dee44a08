// Every change to a store is a v1::Record, in a file, a daemon or a cluster alike. These functions
// name, check and order records. They keep no state, and are thread-safe.
//
//   RETURN_IF_ERROR(Validate(offered));
//   const v1::Record* incumbent = Find(SubjectOf(offered));  // The store's own lookup.
//   if (const std::optional<v1::Record> next = Succeed(incumbent, offered)) Write(*next);
#ifndef AUTOTUNE_RECORDS_RECORDS_H_
#define AUTOTUNE_RECORDS_RECORDS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "autotune/problem/result_key.h"
#include "autotune/v1/record.pb.h"

namespace autotune {

inline constexpr const char* kModelPrefix = "model|";
inline constexpr const char* kForeignPrefix = "report|";
inline constexpr int kMaxCallsPerModel = 10'000;

// These return what a record is about. The text is stable across releases.
std::string SubjectOf(const v1::Record& record);
std::string ResultSubject(const ResultKey& key);
std::string PruneSubject(const ResultKey& key);
// Returns the prefix of the subjects of all versions of one foreign result or, without a key, of
// all foreign results of that kind and scope.
std::string ForeignPrefix(const std::string& kind, const std::string& scope,
                          const std::string& key = "");
// Returns 16 hexadecimal digits, which every revision of the foreign result shares.
std::string IdOf(const v1::ForeignResult& foreign);

// Returns the revision of a result, the time of a rule or a model, or the end of what a pruning
// covers.
int64_t RankOf(const v1::Record& record);

// Decides which record a store or a cluster keeps. Returns `offered` as it would be stored, or
// nothing if the `incumbent` of its subject stays. A result must name its incumbent in `replaces`,
// and gets a revision past that one's and past `pruned_through`. Any other record needs the higher
// rank.
std::optional<v1::Record> Succeed(const v1::Record* incumbent, v1::Record offered,
                                  int64_t pruned_through = 0);

ResultKey KeyOf(const v1::Pruned& pruned);
// Returns the record that removes an answer, with all its revisions up to this one.
v1::Record PruningOf(const v1::TuningResult& current, int64_t at_unix_s);

// Returns 16 random hexadecimal digits.
std::string NewResultId();

// Returns the model with each call once, canonical and counted. INVALID_ARGUMENT names the fault.
absl::StatusOr<v1::Model> CanonicalModel(const v1::Model& model);

// Returns a short digest of a message's contents. It is stable across releases.
std::string ChecksumOf(const google::protobuf::MessageLite& message);
// Sets the record's checksum, which is stable across releases.
void Seal(v1::Record& record);
// Returns whether the checksum matches the contents, and leaves the record as it was. For a result
// that was read `without_failures`, it checks the rest.
bool IsIntact(v1::Record& record, bool without_failures = false);

// Returns INVALID_ARGUMENT if the record has a checksum, and does not match it.
absl::Status CheckChecksum(const v1::Record& record);
// Checks a record that comes from outside. INVALID_ARGUMENT names the first fault.
absl::Status Validate(const v1::Record& record);

// A result's checksum has one part of this length, and a second if it has failures.
inline constexpr size_t kChecksumPartChars = 16;

// Returns the encoding that checksums are taken of.
std::string CanonicalBytes(const google::protobuf::MessageLite& message);

// Holds a result in the three parts that a store keeps it in, to check or send it without parsing.
class EncodedResult {
 public:
  // `failures` is a TuningResult with nothing else, and must outlive this.
  EncodedResult(absl::string_view result, int64_t revision, absl::string_view failures);

  // Returns what Seal would set, provided that the parts are CanonicalBytes.
  std::string Checksum() const;
  std::string AsRecord(absl::string_view checksum) const;

 private:
  std::string result_;
  absl::string_view failures_;
};

}  // namespace autotune

#endif  // AUTOTUNE_RECORDS_RECORDS_H_
