#ifndef AUTOTUNE_ONEDNN_CPU_TIMER_H_
#define AUTOTUNE_ONEDNN_CPU_TIMER_H_

#include <cstdint>

#include "autotune/onednn/load_meter.h"
#include "autotune/worker/timer.h"

namespace autotune::onednn {

// Times plans by the wall clock. Cold means that the tensors are in no cache, and that each
// thread's L2 was flushed. A sample is noisy if the threads had to wait for a core during it, or
// have lately done so a lot.
class CpuTimer : public SerialTimer {
 public:
  explicit CpuTimer(int64_t l2_bytes) : l2_bytes_(l2_bytes) {}

  absl::StatusOr<v1::Vitals> Inspect() override;

 private:
  absl::StatusOr<Timing> TimeOne(Plan& plan, const Buffers& buffers, const Conditions& conditions,
                                 int runs, double expected_us) override;
  void FlushL2() const;
  // Decides anew whether the CPU is shared, from all that the threads did since the last time.
  void JudgeLoad(const LoadMeter::Reading& now);

  int64_t l2_bytes_;
  LoadMeter meter_;
  LoadMeter::Reading judged_at_ = meter_.Read();
  bool shared_ = false;
};

}  // namespace autotune::onednn

#endif  // AUTOTUNE_ONEDNN_CPU_TIMER_H_
