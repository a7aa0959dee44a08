// HostDevice implements Device on the CPU, and is not thread-safe. It refuses to allocate past
// `memory_bytes`, since Linux would grant the memory and then kill the process.
#ifndef AUTOTUNE_VERIFY_HOST_DEVICE_H_
#define AUTOTUNE_VERIFY_HOST_DEVICE_H_

#include <cstdint>

#include "autotune/verify/device.h"

namespace autotune::verify {

class HostDevice : public Device {
 public:
  // Lanes run one after another. More than one divides the work as a GPU does.
  explicit HostDevice(int64_t memory_bytes, double reference_terms = 1e7, int64_t lanes = 1)
      : free_bytes_(memory_bytes), reference_terms_(reference_terms), lanes_(lanes) {}

  absl::StatusOr<Memory> Allocate(int64_t bytes) override;
  absl::Status Set(void* data, uint8_t value, int64_t bytes) override;
  absl::Status Copy(void* to, const void* from, int64_t bytes) override;
  absl::Status Run(const Kernel& kernel) override;
  absl::Status Read(void* host, const void* data, int64_t bytes) override;
  absl::Status Wait() override { return absl::OkStatus(); }
  double ReferenceTerms() const override { return reference_terms_; }

 private:
  int64_t free_bytes_;
  double reference_terms_;
  int64_t lanes_;
};

}  // namespace autotune::verify

#endif  // AUTOTUNE_VERIFY_HOST_DEVICE_H_
