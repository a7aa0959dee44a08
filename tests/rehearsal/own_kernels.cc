// cudaLaunchKernel for the project's own kernels, which it knows by their registered names. The
// check's kernels run from their own source. The gate, the probe and the flush are
// acted out.
#include <algorithm>
#include <map>
#include <string>
#include <thread>
#include <variant>

#include "autotune/cuda/kernels.h"
#include "tests/rehearsal/card.h"

namespace rehearsal {
namespace {

namespace verify = autotune::verify;
using autotune::cuda::Signals;
using Pointers = std::vector<const void*>;

std::map<const void*, std::string>& KernelNames() {
  static auto* const kNames = new std::map<const void*, std::string>();
  return *kNames;
}

Pointers PointersOf(const verify::FillNoise& kernel) { return {kernel.data}; }
Pointers PointersOf(const verify::FillPattern& kernel) { return {kernel.view.data}; }
Pointers PointersOf(const verify::Scan& kernel) { return {kernel.data, kernel.findings}; }
Pointers PointersOf(const verify::Digest& kernel) { return {kernel.data, kernel.findings}; }
Pointers PointersOf(const verify::CompareSums& kernel) {
  return {kernel.sums.data, kernel.terms.data, kernel.findings};
}
Pointers PointersOf(const verify::CountLarge& kernel) {
  return {kernel.values.data, kernel.amax, kernel.findings};
}
Pointers PointersOf(const verify::Reference& kernel) {
  return {kernel.lhs.data, kernel.rhs.data, kernel.table.data};
}
Pointers PointersOf(const verify::Compare& kernel) {
  Pointers pointers = {kernel.out.data, kernel.table.data, kernel.findings};
  for (const void* optional : {kernel.side.data, kernel.bias.data, kernel.aux_input.data}) {
    if (optional != nullptr) pointers.push_back(optional);
  }
  return pointers;
}

void RunLanes(const auto& body) { body(0, 1); }

// It is the slowest by far, so each core takes a lane. With fewer lanes than sums, no two share
// one.
void RunLanes(const verify::Reference& body) {
  constexpr int64_t kFewestSumsPerLane = 256;
  const int64_t lanes =
      std::max<int64_t>(std::min<int64_t>(verify::Count(body.table.sizes) / kFewestSumsPerLane,
                                          std::thread::hardware_concurrency()),
                        1);
  std::vector<std::jthread> others;
  for (int64_t lane = 1; lane < lanes; ++lane) others.emplace_back(std::cref(body), lane, lanes);
  body(0, lanes);
}

template <typename Body>
void RunBody(Card& card, void** arguments) {
  const Body& body = *static_cast<const Body*>(arguments[0]);
  for (const void* pointer : PointersOf(body)) {
    const std::optional<Range> allocation = card.memory.AllocationOf(pointer);
    if (!allocation) return card.EnqueueFault();
    card.memory.Settle(*allocation);
  }
  RunLanes(body);
}

// Null after a fault, if the GPU cannot reach the memory.
Signals* SignalsOf(Card& card, void** arguments) {
  Signals* signals = *static_cast<Signals**>(arguments[0]);
  if (card.pinned.contains(signals)) return signals;
  card.EnqueueFault();
  return nullptr;
}

double MicrosecondsOf(const void* nanoseconds) {
  return static_cast<double>(*static_cast<const int64_t*>(nanoseconds)) / 1e3;
}

// The card sees the flag when the host next waits for it, which is as good as when it was set.
void RunGate(Card& card, void** arguments) {
  Signals* signals = SignalsOf(card, arguments);
  if (signals == nullptr) return;
  card.timeline.Enqueue([signals, timeout_us = MicrosecondsOf(arguments[1])](double start_us) {
    const double limit_us = start_us + timeout_us;
    if (signals->gate_open != 0 && NowUs() < limit_us) return std::max(start_us, NowUs());
    signals->gate_timed_out = 1;
    return limit_us;
  });
}

void RunProbe(Card& card, void** arguments) {
  Signals* signals = SignalsOf(card, arguments);
  if (signals == nullptr) return;
  Timeline& timeline = card.timeline;
  timeline.Enqueue([&timeline, signals, length_us = MicrosecondsOf(arguments[1])](double at_us) {
    const double start_us = timeline.EndOf(at_us, 0);
    const double end_us = timeline.EndOf(start_us + length_us, 0);
    const double elapsed_ns = 1e3 * (end_us - start_us);
    signals->elapsed_ns = static_cast<int64_t>(elapsed_ns);
    signals->cycles = static_cast<int64_t>(elapsed_ns * kRatedGhz / timeline.Slowness());
    signals->longest_gap_ns = static_cast<int64_t>(1e3 * timeline.LongestGapUs(start_us, end_us));
    return end_us;
  });
}

void RunFlush(Card& card, void** arguments) {
  const Range lines{*static_cast<void**>(arguments[0]), 16 * *static_cast<int64_t*>(arguments[1])};
  if (!card.memory.Holds(lines) || !lines.AlignedTo(16)) return card.EnqueueFault();
  card.timeline.Enqueue([&timeline = card.timeline, bytes = lines.bytes](double start_us) {
    return timeline.ReadThrough(start_us, bytes);
  });
}

}  // namespace
}  // namespace rehearsal

// Code from nvcc calls this for each of its kernels before main.
extern "C" void __cudaRegisterFunction(void** /*binary*/, const char* host_function,
                                       char* /*device_function*/, const char* name, ...) {
  rehearsal::KernelNames()[host_function] = name;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t /*shared_bytes*/, cudaStream_t stream) {
  using namespace rehearsal;  // NOLINT(google-build-using-namespace)
  // Parts of the mangled names.
  static const std::map<std::string, void (*)(Card&, void**)> kKernels = {
      {"9FillNoise", RunBody<verify::FillNoise>},
      {"11FillPattern", RunBody<verify::FillPattern>},
      {"9Reference", RunBody<verify::Reference>},
      {"7Compare", RunBody<verify::Compare>},
      {"11CompareSums", RunBody<verify::CompareSums>},
      {"10CountLarge", RunBody<verify::CountLarge>},
      {"4Scan", RunBody<verify::Scan>},
      {"6Digest", RunBody<verify::Digest>},
      {"5Flush", RunFlush},
      {"4Gate", RunGate},
      {"5Probe", RunProbe}};
  const Card::Access card;
  if (const cudaError_t error = card->Use(stream); error != cudaSuccess) return error;
  if (grid.x == 0 || block.x == 0 || block.x * block.y * block.z > 1024) {
    return Refuse(cudaErrorInvalidConfiguration, "a launch with no threads, or too many");
  }
  static std::map<const void*, void (*)(Card&, void**)> known;
  auto& run = known[function];
  for (auto kernel = kKernels.begin(); run == nullptr && kernel != kKernels.end(); ++kernel) {
    if (KernelNames()[function].find(kernel->first) != std::string::npos) run = kernel->second;
  }
  if (run == nullptr)
    return Refuse(cudaErrorInvalidDeviceFunction, "the unknown kernel " + KernelNames()[function]);
  run(*card, arguments);
  return cudaSuccess;
}
