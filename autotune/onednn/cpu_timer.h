#ifndef AUTOTUNE_ONEDNN_CPU_TIMER_H_
#define AUTOTUNE_ONEDNN_CPU_TIMER_H_

#include <cstdint>

#include "autotune/worker/backend.h"

namespace autotune::onednn {

// Wall-clock timing. Cold means that each thread's L2 was flushed; the shared L3 is left alone.
class CpuTimer : public Timer {
 public:
  explicit CpuTimer(int64_t l2_bytes) : l2_bytes_(l2_bytes) {}

  absl::StatusOr<Timing> WarmUp(Plan& plan, const Buffers& buffers,
                                v1::CacheState cache_state) override;
  absl::StatusOr<Timing> Time(Plan& plan, const Buffers& buffers, v1::CacheState cache_state,
                              int runs, double expected_us) override;

 private:
  void FlushL2() const;

  int64_t l2_bytes_;
};

}  // namespace autotune::onednn

#endif  // AUTOTUNE_ONEDNN_CPU_TIMER_H_
