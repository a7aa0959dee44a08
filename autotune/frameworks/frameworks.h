// The points at which the daemon hands over to the frameworks' adapters.
//
// Each folder beside this file is one framework's adapter, and frameworks.cc is the only list of
// them. docs/architecture.md has the steps for adding one. All functions are thread-safe.
#ifndef AUTOTUNE_FRAMEWORKS_FRAMEWORKS_H_
#define AUTOTUNE_FRAMEWORKS_FRAMEWORKS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "autotune/search/plain_call.h"
#include "autotune/v1/admin.pb.h"

namespace autotune::frameworks {

// Checks a line of an export, and turns it into the record that a store keeps. A foreign result is
// also checked by its tuner's adapter. INVALID_ARGUMENT names the first fault.
absl::Status FromExport(v1::Record& record);
// Turns a stored record into its line of an export, where an adapter may give it a form that people
// can read. The caller seals the record afterwards.
void ToExport(v1::Record& record);

// Returns the name of the tuner that a result comes from, such as "xla".
std::string TunerOf(const v1::ForeignResult& foreign);
// Returns the names of all the tuners that this release knows.
std::vector<std::string> Tuners();
// Describes a result, or its denial, for an operator.
v1::ReportSummary SummaryOf(const v1::ForeignResult& foreign);

// Lets each adapter measure what its framework needs to know about a fresh result of cuBLASLt.
// After an error, what has been added to `result` so far still holds.
absl::Status AddTrials(const Problem& problem, const ProfileOn& profile, v1::TuningResult& result);

}  // namespace autotune::frameworks

#endif  // AUTOTUNE_FRAMEWORKS_FRAMEWORKS_H_
