#ifndef CLIENT_USABLE_H_
#define CLIENT_USABLE_H_

#include "autotune/base/status.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/service.pb.h"
#include "client/gpu_model.h"
#include "client/preload/driver.h"

namespace autotune {

// Returns the model of the GPU that this thread's calls run on, or "" if the driver does not say.
inline std::string CurrentModel() { return GpuModel(preload::DescribeGpu(preload::CurrentGpu())); }

// Returns the problem in canonical form. It fails unless `answer` has an algorithm for that
// problem, under the `loaded` library and on the device `model`.
inline absl::StatusOr<Problem> AnsweredProblem(const v1::Problem& description,
                                               const v1::Answer& answer, const v1::Library& loaded,
                                               const std::string& model) {
  ASSIGN_OR_RETURN(Problem problem, Problem::Create(description));
  if (!answer.has_algorithm()) return absl::NotFoundError("the answer is a miss");
  if (answer.key() != problem.key())
    return Invalid("the answer is for another problem: ", answer.key());
  if (answer.library().name() != loaded.name() || answer.library().version() != loaded.version()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the answer is for ", answer.library().name(), " ", answer.library().version(),
                     ", and this process has ", loaded.name(), " ", loaded.version()));
  }
  if (answer.device() != model) {
    return absl::FailedPreconditionError(
        absl::StrCat("the answer is for ", Printable(answer.device()), ", and this GPU is ",
                     model.empty() ? "not known" : model));
  }
  return problem;
}

}  // namespace autotune

#endif  // CLIENT_USABLE_H_
