#include "tests/rehearsal/card.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace rehearsal {
namespace {

// The runtime reads the list up to its first entry that is no GPU.
int CountVisible(int gpus) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return gpus;
  std::istringstream list(visible);
  int count = 0;
  for (int ordinal = 0; list >> ordinal && ordinal >= 0 && ordinal < gpus; list.ignore()) ++count;
  return count;
}

uint8_t& ByteAt(const Range& range, int64_t offset) {
  return static_cast<uint8_t*>(const_cast<void*>(range.start))[offset];
}

}  // namespace

void LogRefusal(const std::string& why) {
  std::fprintf(stderr, "the rehearsal card refuses: %s\n", why.c_str());
}

bool LogsLaunches() { return std::getenv("CUDA_REHEARSAL_LAUNCHES") != nullptr; }

void LogLaunch(const char* library, const Tiling& tiling, const std::vector<int64_t>& shape,
               int64_t id, const std::map<int64_t, int64_t>& knobs) {
  const char* path = std::getenv("CUDA_REHEARSAL_LAUNCHES");
  if (path == nullptr) return;
  const nlohmann::json line = {{"library", library},
                               {"flops", 2 * tiling.m * tiling.n * tiling.k * tiling.batch},
                               {"shape", shape},
                               {"id", id},
                               {"knobs", knobs}};
  std::ofstream(path, std::ios::app) << line.dump() + "\n";
}

void* RealFunction(const std::string& library, const char* name) {
  void* const loaded = dlopen(library.c_str(), RTLD_NOW);
  void* const function = loaded != nullptr ? dlsym(loaded, name) : nullptr;
  if (function == nullptr) {
    LogRefusal(dlerror());
    std::abort();
  }
  return function;
}

// The card is never destroyed, since programs free memory as they exit.
Card::Access::Access()
    : card_([]() -> Card& {
        static Card* const kCard = new Card();
        return *kCard;
      }()),
      lock_(card_.mutex_) {}

Card::Card() : visible_gpus_(CountVisible(CurrentSettings()->gpus)) {
  if (visible_gpus_ == 0) health_ = cudaErrorNoDevice;
  if (CurrentSettings()->driver_version / 1000 < CUDART_VERSION / 1000) {
    health_ = cudaErrorInsufficientDriver;
  }
}

cudaError_t Card::Use(cudaStream_t stream) {
  if (health_ != cudaSuccess) return health_;
  // The default stream waits for all others, and they for it.
  if (capture && (stream == nullptr || stream == capture->stream)) {
    capture->invalidated = true;
    return cudaErrorStreamCaptureUnsupported;
  }
  if (stream == nullptr) return cudaSuccess;
  if (!streams.contains(stream)) {
    return Refuse(cudaErrorInvalidResourceHandle, "a stream that does not exist");
  }
  if (busy_stream_ != nullptr && busy_stream_ != stream) {
    return Refuse(cudaErrorIllegalState, "work on two streams, with nothing to order it");
  }
  busy_stream_ = stream;
  return cudaSuccess;
}

cudaError_t Card::OutsideCapture() {
  if (!capture || capture_mode == cudaStreamCaptureModeRelaxed ||
      (!capture->global && capture->thread != std::this_thread::get_id()))
    return health_;
  capture->invalidated = true;
  return cudaErrorStreamCaptureUnsupported;
}

cudaError_t Card::Query() {
  return timeline.Idle() || health_ != cudaSuccess ? Synchronize() : cudaErrorNotReady;
}

cudaError_t Card::Synchronize() {
  timeline.Drain();
  busy_stream_ = nullptr;
  return health_;
}

void Card::EnqueueFault() {
  timeline.Enqueue([this](double start_us) {
    health_ = cudaErrorIllegalAddress;
    return start_us;
  });
}

void Card::Load(const Tiling& tiling) {
  if (!loaded_.insert(tiling.kernel).second) return;
  timeline.Drain();
  const Settings& settings = timeline.settings();
  const double module_ms = loaded_.insert(~tiling.module).second ? settings.module_load_ms : 0;
  WaitUntilUs(NowUs() + 1e3 * (module_ms + settings.first_use_ms));
}

cudaError_t Card::Run(Launch launch, bool in_graph) {
  Load(launch.tiling);
  const Mischief mischief = launch.plant.mischief;
  if (capture && launch.stream == capture->stream && mischief != Mischief::kWaits) {
    capture->launches.push_back(std::move(launch));
    return capture->invalidated ? cudaErrorStreamCaptureInvalidated : health_;
  }
  if (const cudaError_t error = Use(launch.stream); error != cudaSuccess) return error;
  if (mischief == Mischief::kWaits) timeline.Drain();
  if (mischief == Mischief::kFault) EnqueueFault();
  timeline.Enqueue([this, tiling = launch.tiling, plant = launch.plant,
                    input = launch.effect.touched.at(0).start, in_graph](double start_us) {
    if (plant.mischief == Mischief::kHang) return double{INFINITY};
    return timeline.RunKernel(start_us, tiling, plant, input, in_graph);
  });

  // A workspace that is smaller than was said shows as a write past its end.
  if (launch.workspace.bytes > 0) {
    memory.Settle(launch.workspace);
    ByteAt(launch.workspace, 0) = ByteAt(launch.workspace, launch.workspace.bytes - 1) = 1;
  }
  Effect& effect = launch.effect;
  const Range output = effect.output;
  const Range beyond{&ByteAt(output, output.bytes), 1};
  const bool strays = mischief == Mischief::kStrayWrite && memory.Holds(beyond);
  if (strays) effect.touched.push_back(beyond);
  effect.has_side_effects |= strays;
  if (strays || mischief == Mischief::kWrongResult)
    effect.apply = [compute = std::move(effect.apply), mischief, output, strays] {
      compute();
      // The top bit of the last element's exponent.
      if (mischief == Mischief::kWrongResult) ByteAt(output, output.bytes - 1) ^= 0x40;
      if (strays) ByteAt(output, output.bytes) = 0;
    };
  memory.Defer(std::move(effect));
  return cudaSuccess;
}

}  // namespace rehearsal
