// libnvidia-ml.so.1, without which XLA sees no GPU. It knows only its own version.
#include <cstdio>

namespace {
constexpr int kNotSupported = 3;
}

extern "C" {
int nvmlInit_v2() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2() { return kNotSupported; }
int nvmlDeviceGetHandleByIndex_v2() { return kNotSupported; }
int nvmlSystemGetDriverVersion(char* version, unsigned int room) {
  std::snprintf(version, room, "580.0.0");
  return 0;
}
const char* nvmlErrorString() { return "the rehearsal card has no NVML"; }
}
