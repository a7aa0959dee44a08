// Declares the two halves of ProblemOf(Call): one for convolutions, and one for matmuls.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_TRANSLATE_H_
#define AUTOTUNE_FRAMEWORKS_XLA_TRANSLATE_H_

#include "absl/status/statusor.h"
#include "autotune/base/status.h"
#include "autotune/frameworks/xla/call.h"
#include "autotune/frameworks/xla/config.h"

namespace autotune::xla {

template <typename... Pieces>
absl::Status CannotTune(const Pieces&... reason) {
  return absl::UnimplementedError(absl::StrCat("it cannot be tuned: ", reason...));
}

absl::StatusOr<v1::DataType> TypeOf(const Shape& shape);

absl::StatusOr<Problem> ConvolutionOf(const Call& call, const Config& config);
absl::StatusOr<Problem> MatmulOf(const Call& call, const Config& config);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_TRANSLATE_H_
