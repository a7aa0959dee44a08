// Records: every change to a store is one of these, in a file, a daemon or a cluster alike.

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

// What a record is about. Stable across releases.
std::string SubjectOf(const v1::Record& record);
std::string ResultSubject(const ResultKey& key);
std::string PruneSubject(const ResultKey& key);
// The start of the subjects of all versions of one foreign result or, without a key, of all foreign
// results of that kind and scope.
std::string ForeignPrefix(const std::string& kind, const std::string& scope,
                          const std::string& key = "");
// Returns 16 hexadecimal digits, which every revision of the foreign result shares.
std::string IdOf(const v1::ForeignResult& foreign);

// Returns the revision of a result, the time of a rule or a model, or the end of what a pruning
// covers.
int64_t RankOf(const v1::Record& record);

// Which record stands, in a store and in a cluster alike. Returns `offered` as it would stand, or
// nothing if the `incumbent` of its subject stays. A result must name its incumbent in `replaces`,
// and gets a revision past that one's and past `pruned_through`. Any other record needs the higher
// rank.
std::optional<v1::Record> Succeed(const v1::Record* incumbent, const v1::Record& offered,
                                  int64_t pruned_through = 0);

ResultKey KeyOf(const v1::Pruned& pruned);
// Removes an answer, with all its revisions up to this one.
v1::Record PruningOf(const v1::TuningResult& current, int64_t at_unix_s);

// 16 random hexadecimal digits.
std::string NewResultId();

// With each call in canonical form, once, and with its count. INVALID_ARGUMENT names the first
// fault.
absl::StatusOr<v1::Model> CanonicalModel(const v1::Model& model);

// Returns a short digest of a message's contents. It is stable across releases.
std::string ChecksumOf(const google::protobuf::MessageLite& message);
// Sets the record's checksum. Stable across releases.
void Seal(v1::Record& record);
// Whether the checksum is that of the contents. It leaves the record as it was. A result that was
// read `without_failures` is checked as far as it goes.
bool IsIntact(v1::Record& record, bool without_failures = false);

// Returns INVALID_ARGUMENT if the record has a checksum, and does not match it.
absl::Status CheckChecksum(const v1::Record& record);
// For a record from outside. INVALID_ARGUMENT names the first fault.
absl::Status Validate(const v1::Record& record);

}  // namespace autotune

#endif  // AUTOTUNE_RECORDS_RECORDS_H_
