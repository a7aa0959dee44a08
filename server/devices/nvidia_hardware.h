#ifndef SERVER_DEVICES_NVIDIA_HARDWARE_H_
#define SERVER_DEVICES_NVIDIA_HARDWARE_H_

#include <filesystem>
#include <string>

namespace autotune {

// Returns a path that shows this host to have an NVIDIA GPU, or "". It does not use CUDA. In a
// container only its own device files count, since it sees the whole host's bus.
std::string NvidiaHardware(const std::filesystem::path& root = "/");

}  // namespace autotune

#endif  // SERVER_DEVICES_NVIDIA_HARDWARE_H_
