// How the rehearsal card behaves: the JSON file that $CUDA_REHEARSAL names. Every key is optional,
// and the file is read again when it changes.
#ifndef AUTOTUNE_TESTS_REHEARSAL_SETTINGS_H_
#define AUTOTUNE_TESTS_REHEARSAL_SETTINGS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace rehearsal {

// What a planted kernel does.
enum class Mischief : uint8_t {
  kNone,
  // "wrong": one output is off.
  kWrongResult,
  // "stray": it writes the byte after its output.
  kStrayWrite,
  // "fault": an illegal address, which fails every later call of the process.
  kFault,
  // "hang"
  kHang,
  // "no_memory": the library cannot allocate.
  kNoMemory,
  // "crash_in_build": making its plan ends the process.
  kCrashInBuild,
  // "wait": each launch waits for the device, and so cannot be captured in a graph.
  kWaits,
};

// It applies to every config of one cuDNN engine or cuBLASLt id.
struct Plant {
  std::string library;
  int64_t id = -1;
  Mischief mischief = Mischief::kNone;
  // Its time is multiplied by this, so that a search is tempted.
  double time_factor = 1;
  // It draws this much more power than it would, as a share of the most that a usual kernel draws.
  double extra_power = 0;
};

struct Settings {
  int gpus = 1;
  // It is read once.
  int multiprocessors = 132;
  int driver_version = 13000;
  bool exclusive_mode = false;
  int64_t memory_mib = 4096;
  // Of that, what other processes hold.
  int64_t others_mib = 0;
  // Another process takes every second turn of 2 ms.
  bool neighbour = false;

  // The share of the rated clock that the card starts at.
  double clock_share = 1;
  // After this much work, a cycle takes 1 + sag times as long.
  double sag_after_ms = 20;
  double sag = 0.1;
  double noise = 0.005;
  double event_step_us = 0.032;
  // A kernel that keeps the tensor cores busy draws a power of about 1. While the mean over the
  // last window is above the cap, the clock is lowered.
  double power_cap = 0.8;
  double power_window_ms = 100;
  // On the host: the first launch of an id or an engine, which loads its module; that of each of
  // its kernels; and compiling a plan. No figure is published for the first two.
  double module_load_ms = 4;
  double first_use_ms = 0.2;
  double compile_ms = 400;

  std::vector<Plant> plants;
  // Whether cuBLASLt's heuristics suggest anything.
  bool suggests = true;
  // They overlook the kernels that are within this share of the fastest one's time.
  double cliff = 0;
  // Under PyTorch and JAX, the libraries' results are computed too.
  bool frameworks_compute = false;
  // In JSON, as lt_ids.h says. Empty for the ids of an H100.
  std::string cublaslt_ids;

  Plant PlantOn(const std::string& library, int64_t id) const;
};

std::shared_ptr<const Settings> CurrentSettings();

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_SETTINGS_H_
