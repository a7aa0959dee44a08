#include "autotune/doctor/findings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "autotune/answer/choose.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"

namespace autotune::doctor {
namespace {

using v1::Finding;

constexpr const char* kReportIt =
    "Run this again with --report FILE, and attach the file to a bug report.";
constexpr const char* kOtherLibraries =
    "Install cuDNN 9, cuBLAS and the CUDA runtime for the CUDA version of this build, or name "
    "their folder with --libraries.";
constexpr const char* kQuietDevice =
    "Stop the other process, which nvidia-smi lists. Until then, answers are marked noisy, and are "
    "measured again once the GPU is quiet.";

struct Remedy {
  // The remedy applies to an error that contains this text.
  const char* sign;
  const char* check;
  const char* fix;
};
constexpr std::array<Remedy, 12> kRemedies = {{
    {"no CUDA worker", "libraries", "Install the CUDA toolkit and cuDNN 9, and build again."},
    // The loader exits with this status when it cannot find a library.
    {"exited with status 127", "libraries", kOtherLibraries},
    {"(CUDA error 34)", "driver",
     "Take the toolkit's stubs folder off LD_LIBRARY_PATH, so that the real driver is loaded."},
    {"(CUDA error 35)", "driver",
     "Install an NVIDIA driver that is new enough for this build's CUDA. In a container, pass the "
     "GPU in, as with docker run --gpus all. Without a GPU, the daemon tunes for the CPU."},
    {"(CUDA error 100)", "driver",
     "See that nvidia-smi lists the GPU, and that --gpu and CUDA_VISIBLE_DEVICES name it."},
    {"lists only", "driver", "Name one of those with --gpu, which counts from 0."},
    {"(CUDA error 802)", "driver", "Start nvidia-fabricmanager, which a host with NVSwitch needs."},
    {"(CUDA error 803)", "driver",
     "The driver's kernel module and its libraries differ. Reboot after a driver upgrade."},
    {"compute mode", "other processes", "Run: nvidia-smi --compute-mode=DEFAULT"},
    {"allocate", "other processes",
     "Free some of the GPU's memory; nvidia-smi shows who holds it."},
    {"cuDNN", "libraries", kOtherLibraries},
    {"cublasLtCreate", "libraries", kOtherLibraries},
}};

// A context and the libraries' own buffers take up to this much, for each of two workers.
constexpr int64_t kOwnBytes = int64_t{3} << 30;
constexpr double kLowClockShare = 0.75;
constexpr double kCoarseTimerUs = 2;
constexpr double kWrongTimerShare = 0.05;

Finding Found(const std::string& check, const std::string& detail,
              Finding::Verdict verdict = Finding::PASS, const std::string& fix = "") {
  Finding finding;
  finding.set_check(check);
  finding.set_verdict(verdict);
  finding.set_detail(detail);
  finding.set_fix(fix);
  return finding;
}

}  // namespace

Finding FromError(const std::string& check, const absl::Status& error) {
  const std::string message(error.message());
  const auto* remedy = std::ranges::find_if(
      kRemedies, [&](const Remedy& known) { return absl::StrContains(message, known.sign); });
  return remedy == kRemedies.end() ? Found(check, message, Finding::FAIL, kReportIt)
                                   : Found(remedy->check, message, Finding::FAIL, remedy->fix);
}

Finding Driver(const v1::Device& device) {
  return Found("driver", absl::StrFormat("%s, with a driver for CUDA %d.%d", ModelOf(device),
                                         device.driver_version() / 1000,
                                         device.driver_version() % 1000 / 10));
}

Finding Libraries(const v1::Device& device) {
  return Found(
      "libraries",
      absl::StrJoin(device.libraries(), " and ", [](std::string* out, const v1::Library& library) {
        absl::StrAppend(out, library.name(), " ", library.version());
      }));
}

Finding OtherProcesses(const v1::Device& device, const v1::Vitals& vitals) {
  constexpr const char* kCheck = "other processes";
  const std::string memory = absl::StrCat(FormatBytes(vitals.free_bytes()), " of ",
                                          FormatBytes(device.memory_bytes()), " are free");
  if (vitals.busy()) {
    return Found(kCheck, "another process is running on the GPU", Finding::WARN, kQuietDevice);
  }
  if (device.partial_mps()) {
    return Found(kCheck, "MPS gives this process only part of the GPU", Finding::WARN,
                 "Unset CUDA_MPS_ACTIVE_THREAD_PERCENTAGE, or the answers will suit that part.");
  }
  if (device.memory_bytes() - vitals.free_bytes() > kOwnBytes) {
    return Found(
        kCheck, "only " + memory, Finding::WARN,
        "Stop the process that holds the rest, or large problems and workspaces will not fit.");
  }
  return Found(kCheck, "none is running, and " + memory);
}

Finding Clock(const v1::Device& device, const v1::Vitals& vitals) {
  if (vitals.clock_khz() == 0) {
    return Found("clock", "it cannot be read beside another process", Finding::WARN, kQuietDevice);
  }
  const std::string detail =
      absl::StrCat(vitals.clock_khz() / 1000, " MHz, of a rated ", device.core_clock_khz() / 1000);
  if (static_cast<double>(vitals.clock_khz()) >=
      kLowClockShare * static_cast<double>(device.core_clock_khz())) {
    return Found("clock", detail);
  }
  return Found("clock", detail, Finding::WARN,
               "Unless your programs run at this clock too, see what holds it down: nvidia-smi -q "
               "-d PERFORMANCE");
}

Finding Timer(const v1::Vitals& vitals) {
  if (vitals.busy()) {
    return Found("timer", "it cannot be tested beside another process", Finding::WARN,
                 kQuietDevice);
  }
  const std::string detail =
      absl::StrFormat("it resolves %.2f us, and is within %.1f%% of the GPU's own clock",
                      vitals.timer_step_us(), 100 * std::fabs(vitals.timer_ratio() - 1));
  if (std::fabs(vitals.timer_ratio() - 1) > kWrongTimerShare) {
    return Found("timer", detail, Finding::FAIL, kReportIt);
  }
  if (vitals.timer_step_us() == 0 || vitals.timer_step_us() > kCoarseTimerUs) {
    return Found(
        "timer", detail, Finding::WARN,
        "Use --cache warm for kernels of a few microseconds, which times them in batches.");
  }
  return Found("timer", detail);
}

Finding Tuning(const std::string& check, const v1::TuningResult& result) {
  const auto& failures = result.failures();
  const Choice choice = Choose(result, std::bind_front(Admits, v1::Constraints()));
  if (choice.winner == nullptr) {
    return Found(check,
                 failures.empty() ? "the library offers no algorithm"
                                  : "no algorithm passed; the first: " + failures[0].reason(),
                 Finding::FAIL, kReportIt);
  }
  const v1::Coverage& coverage = result.coverage();
  std::string detail = absl::StrFormat(
      "%d of %d candidates ran in %.1f s; the best is correct, and takes %s", coverage.measured(),
      coverage.found(), coverage.search_s(), FormatTime(choice.winner->time_us()));
  if (choice.library_default != nullptr) {
    absl::StrAppend(&detail, " against the default's ",
                    FormatTime(choice.library_default->time_us()));
  }
  if (const auto fault = std::ranges::find_if(failures, IsFault); fault != failures.end()) {
    absl::StrAppend(&detail, "; ", std::ranges::count_if(failures, IsFault),
                    " misbehaved, such as ", AlgorithmKey(fault->algorithm()), ": ",
                    fault->reason());
    return Found(check, detail, Finding::WARN,
                 absl::StrCat("Such algorithms are never served. ", kReportIt));
  }
  return coverage.noisy() ? Found(check, detail + "; the GPU was busy", Finding::WARN, kQuietDevice)
                          : Found(check, detail);
}

Finding RuntimeCompilation(const v1::Recording& recording) {
  constexpr const char* kCheck = "compiler";
  constexpr const char* kFix =
      "Install NVRTC and all of cuDNN's sub-libraries, or cuDNN's compiled engines are left out.";
  int listed = 0;
  int ran = 0;
  const v1::Failure* failure = nullptr;
  for (const v1::Recording::Entry& entry : recording.entries()) {
    if (!entry.candidate().runtime_compiled()) continue;
    ++listed;
    ran += entry.has_warm_up_us() ? 1 : 0;
    if (entry.has_run_failure()) failure = &entry.run_failure();
  }
  if (ran == 0 && failure != nullptr) {
    return Found(kCheck, "no engine could be compiled: " + failure->reason(), Finding::WARN, kFix);
  }
  if (listed == 0) return Found(kCheck, "cuDNN lists no engine to compile", Finding::WARN, kFix);
  if (ran == 0) {
    return Found(kCheck, "no engine was compiled in time", Finding::WARN,
                 "Give a larger --budget.");
  }
  return Found(kCheck,
               absl::StrCat(ran, " of ", listed, " configs were compiled in time, and ran"));
}

}  // namespace autotune::doctor
