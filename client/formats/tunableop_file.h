// Reads the entries of PyTorch's TunableOp: its untuned calls, its results, and its verbose log.
#ifndef CLIENT_FORMATS_TUNABLEOP_FILE_H_
#define CLIENT_FORMATS_TUNABLEOP_FILE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"

namespace autotune {

bool IsTunableOpFile(absl::string_view head);
// The algorithms and the times of a results file are passed over.
std::vector<absl::StatusOr<Problem>> TunableOpProblemsIn(absl::string_view line);

}  // namespace autotune

#endif  // CLIENT_FORMATS_TUNABLEOP_FILE_H_
