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
inline constexpr int kMaxCallsPerModel = 10'000;

// What a record is about. Stable across releases.
std::string SubjectOf(const v1::Record& record);
std::string ResultSubject(const ResultKey& key);
std::string PruneSubject(const ResultKey& key);
// The start of the subjects of the reports for one of XLA's keys, or for all of a device's fusions.
std::string ReportPrefix(const v1::XlaKey& key);
// 16 hexadecimal digits, which every revision of a report shares.
std::string ReportId(const v1::XlaReport& report);
// Equal for reports that name the same config, whatever they measured.
std::string ResultDigest(const v1::XlaReport& report);
std::string FusionReportPrefix(const std::string& xla_device);

// A result's revision, a rule's or a model's time, or the end of what a pruning covers. Reports
// share one rank.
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

// Sets the record's checksum. Stable across releases.
void Seal(v1::Record& record);
// Whether the checksum is that of the contents. It leaves the record as it was. A result that was
// read `without_failures` is checked as far as it goes.
bool IsIntact(v1::Record& record, bool without_failures = false);

// For a record from outside. INVALID_ARGUMENT names the first fault.
absl::Status Validate(const v1::Record& record);

}  // namespace autotune

#endif  // AUTOTUNE_RECORDS_RECORDS_H_
