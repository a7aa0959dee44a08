// The daemon starts this worker with "gpu N", "target h100|FILE", or no argument to list the GPUs.
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "autotune/cuda/gpu_backend.h"
#include "autotune/worker/serve.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  autotune::Serve([&] {
    if (words.size() == 3 && words[1] == "target")
      return autotune::cuda::MakeDevicelessBackend(words[2]);
    int ordinal = 0;
    const bool one_gpu = words.size() == 3 && absl::SimpleAtoi(words[2], &ordinal);
    return autotune::cuda::MakeGpuBackend(one_gpu ? std::optional(ordinal) : std::nullopt);
  });
}
