// Names the device model of a GPU, from the figures that the CUDA driver gives.
#ifndef AUTOTUNE_CLIENT_GPU_MODEL_H_
#define AUTOTUNE_CLIENT_GPU_MODEL_H_

#include <cstring>
#include <string>

#include "autotune/base/text.h"
#include "autotune/problem/device.h"
#include "client/preload/calls.h"

namespace autotune {

// Returns "" if the driver did not describe the GPU.
inline std::string GpuModel(const preload::Gpu& gpu) {
  v1::Device device;
  device.set_name(Printable({gpu.name.data(), strnlen(gpu.name.data(), gpu.name.size())}));
  device.set_compute_capability(static_cast<int32_t>(gpu.compute_capability));
  device.set_core_count(static_cast<int32_t>(gpu.multiprocessors));
  device.set_l2_bytes(gpu.l2_bytes);
  device.set_memory_bytes(gpu.memory_bytes);
  return device.name().empty() ? "" : ModelOf(device);
}

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_GPU_MODEL_H_
