// What XLA has measured itself, as the foreign results that the daemon keeps.
//
// A report is XLA's result for one library call or one fusion. A program is the list of keys that
// one compilation looks up. All functions are thread-safe, and their errors name the fault for the
// user.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_REPORTS_H_
#define AUTOTUNE_FRAMEWORKS_XLA_REPORTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/frameworks/xla/result.h"
#include "autotune/v1/admin.pb.h"

namespace autotune::xla {

// These are the kinds of XLA's foreign results. They are stored, so they must never change.
inline constexpr const char* kCallKind = "call";
inline constexpr const char* kFusionKind = "fusion";
inline constexpr const char* kProgramKind = "program";

using Libraries = google::protobuf::RepeatedPtrField<v1::Library>;

// These two convert a report without checking it, and lose nothing.
v1::ForeignResult ToForeign(const v1::XlaReport& report);
v1::XlaReport ToReport(const v1::ForeignResult& foreign);
// Returns the prefix under which the reports for a key are filed.
std::string ReportPrefix(const v1::XlaKey& key);

absl::StatusOr<v1::ForeignResult> ToForeign(const v1::XlaProgram& program);
absl::StatusOr<v1::XlaProgram> ToProgram(const v1::ForeignResult& foreign);

// These return INVALID_ARGUMENT for a value that XLA must not be given.
absl::Status CheckReport(const v1::ForeignResult& foreign);
absl::Status CheckProgram(const v1::ForeignResult& foreign);

// Fills in XLA's version, the name and the description of a report or a program.
void Summarize(const v1::ForeignResult& foreign, v1::ReportSummary& summary);

// Returns the version of `library` that the XLA behind `key` runs. XLA's keys name only cuDNN's, so
// the caller states the other in `stated`.
absl::StatusOr<std::string> VersionFor(const char* library, const v1::XlaKey& key,
                                       const Libraries& stated);
// Does the same for the library that a result depends on. It returns "" if there is none.
absl::StatusOr<std::string> VersionFor(const Decoded& decoded, const v1::XlaKey& key,
                                       const Libraries& stated);
// Returns the version of `library` among `stated`, or "".
std::string StatedVersion(const Libraries& stated, const char* library);

// Returns each report of a push in the form that is stored, or the reason why it is refused.
std::vector<absl::StatusOr<v1::ForeignResult>> ReportsIn(const v1::PushXlaRequest& request);

// Returns the answer that a caller gets for a stored report.
absl::StatusOr<v1::Answer> AnswerOf(const v1::ForeignResult& foreign);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_REPORTS_H_
