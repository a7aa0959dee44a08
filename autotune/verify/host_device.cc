#include "autotune/verify/host_device.h"

#include <cstdlib>
#include <cstring>

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/limits.h"

namespace autotune::verify {

absl::StatusOr<Memory> HostDevice::Allocate(int64_t bytes) {
  void* data =
      bytes <= free_bytes_ ? std::aligned_alloc(kAlignment, RoundUp(bytes, kAlignment)) : nullptr;
  if (data == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", FormatBytes(bytes)));
  }
  free_bytes_ -= bytes;
  return Memory(static_cast<uint8_t*>(data), [this, bytes](uint8_t* allocation) {
    std::free(allocation);
    free_bytes_ += bytes;
  });
}

absl::Status HostDevice::Set(void* data, uint8_t value, int64_t bytes) {
  std::memset(data, value, bytes);
  return absl::OkStatus();
}

absl::Status HostDevice::Copy(void* to, const void* from, int64_t bytes) {
  std::memcpy(to, from, bytes);
  return absl::OkStatus();
}

absl::Status HostDevice::Run(const Kernel& kernel) {
  for (int64_t lane = 0; lane < lanes_; ++lane)
    std::visit([&](const auto& body) { body(lane, lanes_); }, kernel);
  return absl::OkStatus();
}

absl::Status HostDevice::Read(void* host, const void* data, int64_t bytes) {
  std::memcpy(host, data, bytes);
  return absl::OkStatus();
}

}  // namespace autotune::verify
