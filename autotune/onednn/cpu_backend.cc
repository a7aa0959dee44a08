#include "autotune/onednn/cpu_backend.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "autotune/base/text.h"
#include "autotune/onednn/cpu_timer.h"
#include "autotune/onednn/planner.h"
#include "autotune/verify/host_device.h"

namespace autotune::onednn {
namespace {

std::string CpuInfo(absl::string_view field) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 1));
    if (absl::StripAsciiWhitespace(parts.first) == field) {
      return Printable(absl::StripAsciiWhitespace(parts.second));
    }
  }
  return "?";
}

// Virtual machines give several generations one name, so the family and model go with it.
std::string CpuName() {
#ifdef __aarch64__
  return absl::StrCat("Arm ", CpuInfo("CPU implementer"), "/", CpuInfo("CPU part"));
#else
  return absl::StrCat(CpuInfo("model name"), " (", CpuInfo("cpu family"), "/", CpuInfo("model"),
                      ")");
#endif
}

// Returns three quarters of the host's memory, or of the container's.
int64_t UsableMemoryBytes() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes / 4 * 3;
}

int64_t L2Bytes() { return std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 1 << 20); }

// Returns how many threads oneDNN uses, which OMP_NUM_THREADS may limit.
int Threads() {
  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  ++threads;
  return threads;
}

class CpuBackend : public Backend {
 public:
  absl::StatusOr<v1::Device> Describe() override {
    v1::Device device;
    device.set_name(CpuName());
    device.set_core_count(Threads());
    device.set_l2_bytes(L2Bytes());
    device.set_memory_bytes(UsableMemoryBytes());
    AddLibraryTo(device);
    return device;
  }

  absl::StatusOr<Hardware> Acquire() override { return Hardware{&device_, &timer_}; }

  absl::StatusOr<std::unique_ptr<Planner>> Open(const Problem& problem,
                                                const std::string& /*library*/) override {
    return OpenPlanner(problem);
  }

 private:
  verify::HostDevice device_{UsableMemoryBytes()};
  CpuTimer timer_{L2Bytes()};
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace autotune::onednn
