#ifndef AUTOTUNE_CUDA_GPU_TIMER_H_
#define AUTOTUNE_CUDA_GPU_TIMER_H_

#include <memory>
#include <utility>

#include "autotune/cuda/stopwatch.h"
#include "autotune/worker/timer.h"

namespace autotune::cuda {

// Decides which launches make up each sample of a batch, and has a Stopwatch time them all at once.
// docs/search.md has the method.
class GpuTimer : public Timer {
 public:
  explicit GpuTimer(std::unique_ptr<Stopwatch> stopwatch) : stopwatch_(std::move(stopwatch)) {}

  int CopiesWanted(int64_t bytes) const override;
  absl::StatusOr<std::vector<absl::StatusOr<Timing>>> Time(absl::Span<const Job> jobs,
                                                           const Conditions& conditions) override;
  absl::StatusOr<v1::Vitals> Inspect() override { return stopwatch_->Inspect(); }

 private:
  const std::unique_ptr<Stopwatch> stopwatch_;
};

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_GPU_TIMER_H_
