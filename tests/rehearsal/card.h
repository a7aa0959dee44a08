// The rehearsal card: a stand-in, for tests only, for the CUDA runtime and for the calls of cuDNN
// and cuBLASLt that need a device. It is loaded before the real libraries, and passes the rest on
// to them. docs/rehearsal.md says what it does.
#ifndef AUTOTUNE_TESTS_REHEARSAL_CARD_H_
#define AUTOTUNE_TESTS_REHEARSAL_CARD_H_

#include <cuda_runtime_api.h>

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <unordered_set>
#include <vector>

#include "tests/rehearsal/memory.h"
#include "tests/rehearsal/timeline.h"

namespace rehearsal {

// The name keeps the card's times from being filed under any GPU's.
inline constexpr const char* kName = "Rehearsal card (not a GPU)";

// Says on standard error why a call is refused, and returns `status`. Tests look for these lines.
void LogRefusal(const std::string& why);
template <typename Status>
Status Refuse(Status status, const std::string& why) {
  LogRefusal(why);
  return status;
}

// The function `name` of a real library, such as "libcudnn.so.9".
void* RealFunction(const std::string& library, const char* name);

// One launch of a library's kernel.
struct Launch {
  cudaStream_t stream;
  Tiling tiling;
  Plant plant;
  Range workspace;
  Effect effect;
};

// Appends a line of JSON to the file that $CUDA_REHEARSAL_LAUNCHES names, if it is set. `shape`
// tells the problem in a few numbers.
bool LogsLaunches();
void LogLaunch(const char* library, const Tiling& tiling, const std::vector<int64_t>& shape,
               int64_t id, const std::map<int64_t, int64_t>& knobs);

// A stream whose launches go into a graph, and do not run.
struct Capture {
  cudaStream_t stream;
  std::thread::id thread;
  // Other threads, too, must not wait for the device.
  bool global;
  std::vector<Launch> launches;
  bool invalidated = false;
};

// The state of the card in this process.
class Card {
 public:
  // Holds the card for one call.
  class Access {
   public:
    Access();
    Card* operator->() const { return &card_; }
    Card& operator*() const { return card_; }

   private:
    Card& card_;
    std::lock_guard<std::mutex> lock_;
  };

  // What every call returns before it does anything: no device, an old driver, or an earlier fault.
  cudaError_t Health() const { return health_; }
  int VisibleGpus() const { return visible_gpus_; }

  // Health, and whether work may be queued on the stream. Only the libraries' launches can be
  // captured, so any other use of a stream spoils its capture.
  cudaError_t Use(cudaStream_t stream);
  // For a call that a capture forbids, such as cudaMalloc. It spoils the capture that forbids it.
  cudaError_t OutsideCapture();
  cudaError_t Synchronize();
  // As Synchronize, but it returns cudaErrorNotReady in place of waiting.
  cudaError_t Query();
  // The next Synchronize, and everything after it, fails.
  void EnqueueFault();
  // Loads the kernel at its first use, which waits for the device.
  cudaError_t Run(Launch launch, bool in_graph = false);

  Memory memory;
  Timeline timeline;
  std::optional<Capture> capture;
  // A thread in the relaxed mode may make the calls that a capture forbids.
  static inline thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  // The streams, events, library handles, pinned memory and graphs that are alive.
  std::set<const void*> streams, events, handles, pinned, graphs;

 private:
  Card();
  void Load(const Tiling& tiling);

  std::mutex mutex_;
  int visible_gpus_;
  cudaError_t health_ = cudaSuccess;
  // The one with work that nobody has waited for.
  cudaStream_t busy_stream_ = nullptr;
  // Modules and kernels.
  std::unordered_set<uint64_t> loaded_;
};

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_CARD_H_
