#include "autotune/onednn/load_meter.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace autotune::onednn {

LoadMeter::LoadMeter() {
#pragma omp parallel
#pragma omp critical
  files_.push_back(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
}

LoadMeter::~LoadMeter() {
  for (const int file : files_) close(file);
}

LoadMeter::Reading LoadMeter::Read() const {
  Reading sum;
  for (const int file : files_) {
    std::array<char, 96> text{};
    if (pread(file, text.data(), text.size() - 1, 0) <= 0) continue;
    char* rest = nullptr;
    sum.ran_us += std::strtod(text.data(), &rest) / 1e3;
    sum.waited_us += std::strtod(rest, nullptr) / 1e3;
  }
  return sum;
}

}  // namespace autotune::onednn
