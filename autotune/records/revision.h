// Combines and compares two tunings of one problem. Both functions are thread-safe.
#ifndef AUTOTUNE_RECORDS_REVISION_H_
#define AUTOTUNE_RECORDS_REVISION_H_

#include "autotune/v1/result.pb.h"

namespace autotune {

// Returns what to store when a problem with the result `stored` is searched again. Unless `replace`
// is set, an attempt that covered less keeps the stored candidates. It is recorded all the same, or
// every such request would measure again.
v1::TuningResult NextRevision(const v1::TuningResult& stored, v1::TuningResult attempt,
                              bool replace);

// Returns whether two tunings, both on a quiet device, put one algorithm's gain over the same
// default more than 30% apart. If so, something that neither could see changed between them.
bool GainsDisagree(const v1::TuningResult& earlier, const v1::TuningResult& later);

}  // namespace autotune

#endif  // AUTOTUNE_RECORDS_REVISION_H_
