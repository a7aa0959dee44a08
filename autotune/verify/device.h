// A Device allocates memory and runs kernels on the in-order queue that candidates are launched on.
// RESOURCE_EXHAUSTED means out of memory. DATA_LOSS means that the device has faulted, and that
// nothing more can be done in this process.
#ifndef AUTOTUNE_VERIFY_DEVICE_H_
#define AUTOTUNE_VERIFY_DEVICE_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "autotune/verify/kernels.h"

namespace autotune::verify {

// Memory owns an allocation, and must not outlive its device.
using Memory = std::unique_ptr<uint8_t, std::function<void(uint8_t*)>>;

class Device {
 public:
  static constexpr int64_t kAlignment = 256;

  virtual ~Device() = default;

  virtual absl::StatusOr<Memory> Allocate(int64_t bytes) = 0;
  virtual absl::Status Set(void* data, uint8_t value, int64_t bytes) = 0;
  virtual absl::Status Copy(void* to, const void* from, int64_t bytes) = 0;
  virtual absl::Status Run(const Kernel& kernel) = 0;
  // Waits for all queued work, then copies to the host.
  virtual absl::Status Read(void* host, const void* data, int64_t bytes) = 0;

  // Waits for all queued work.
  virtual absl::Status Wait() = 0;

  // Returns how many terms the reference may sum: about a tenth of a second's worth.
  virtual double ReferenceTerms() const = 0;
};

}  // namespace autotune::verify

#endif  // AUTOTUNE_VERIFY_DEVICE_H_
