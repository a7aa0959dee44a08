#include "autotune/doctor/doctor.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/doctor/findings.h"
#include "autotune/search/recording.h"
#include "autotune/search/search.h"
#include "autotune/supervisor/cuda_files.h"
#include "autotune/supervisor/remote_device.h"

namespace autotune::doctor {
namespace {

// Killing a worker that is stuck in the driver takes up to 10 s more.
constexpr std::chrono::seconds kTimeLimit(100);
constexpr absl::Duration kStartTimeout = absl::Seconds(40);

// Both problems are small, so that they fit any GPU, and in f16, which has the most engines.
v1::Problem Convolution() {
  v1::Problem problem;
  v1::Convolution& conv = *problem.mutable_convolution();
  conv.set_batch(4);
  conv.set_input_channels(64);
  conv.set_output_channels(64);
  conv.mutable_input()->set_type(v1::F16);
  for (int axis = 0; axis < 2; ++axis) {
    v1::Convolution::Dimension& dimension = *conv.add_spatial();
    dimension.set_size(14);
    dimension.set_window(3);
    dimension.set_pad_low(1);
    dimension.set_pad_high(1);
  }
  return problem;
}

v1::Problem Matmul() {
  v1::Problem problem;
  v1::Matmul& matmul = *problem.mutable_matmul();
  matmul.set_m(256);
  matmul.set_n(64);
  matmul.set_k(1024);
  matmul.mutable_a()->set_type(v1::F16);
  return problem;
}

class Examination {
 public:
  Examination(const Options& options, const std::function<void(const v1::Finding&)>& on_finding)
      : options_(options), on_finding_(on_finding) {}

  v1::DoctorReport Run() {
    const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
    if (!Passes("driver", Open())) return std::move(report_);
    const std::jthread watchdog([&](const std::stop_token& stop) {
      std::mutex mutex;  // Guards nothing: a wait needs one.
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_until(lock, stop, deadline, [] { return false; });
      device_->Cancel();
    });
    if (!Passes("timer", Inspect())) return std::move(report_);
    if (Passes("convolution", Tune("convolution", Convolution()))) {
      Add(RuntimeCompilation(report_.tunings(0).recording()));
    }
    Passes("matmul", Tune("matmul", Matmul()));
    if (const auto after = device_->Inspect(); after.ok()) *report_.add_vitals() = *after;
    return std::move(report_);
  }

 private:
  void Add(const v1::Finding& finding) { on_finding_(*report_.add_findings() = finding); }

  bool Passes(const std::string& check, const absl::Status& status) {
    if (absl::IsCancelled(status)) {
      Add(FromError(check, absl::DeadlineExceededError("it did not end in time")));
    } else if (!status.ok()) {
      Add(FromError(check, status));
    }
    return status.ok();
  }

  absl::Status Open() {
    const Variables environment = WorkerEnvironment(options_.library_path);
    ASSIGN_OR_RETURN(const std::string worker, CudaWorker(environment));
    ASSIGN_OR_RETURN(device_,
                     RemoteDevice::Open({.name = absl::StrCat("cuda:", options_.gpu),
                                         .command = {worker, "gpu", absl::StrCat(options_.gpu)},
                                         .environment = environment,
                                         .start_timeout = kStartTimeout}));
    *report_.mutable_device() = device_->description();
    Add(Driver(report_.device()));
    Add(Libraries(report_.device()));
    return absl::OkStatus();
  }

  absl::Status Inspect() {
    ASSIGN_OR_RETURN(const v1::Vitals vitals, device_->Inspect());
    *report_.add_vitals() = vitals;
    Add(OtherProcesses(report_.device(), vitals));
    Add(Clock(report_.device(), vitals));
    Add(Timer(vitals));
    return absl::OkStatus();
  }

  // What was recorded stays in the report if the tuning fails.
  absl::Status Tune(const std::string& check, const v1::Problem& description) {
    ASSIGN_OR_RETURN(const Problem problem, Problem::Create(description));
    v1::DoctorReport::Tuning& tuning = *report_.add_tunings();
    v1::Recording& recording = *tuning.mutable_recording();
    *recording.mutable_problem() = problem.proto();
    *recording.mutable_device() = report_.device();
    tuning.set_library_facts(device_->Facts(problem).value_or(""));
    v1::SearchOptions search;
    search.set_budget_s(options_.budget_s);
    RETURN_IF_ERROR(
        device_->Profile({problem, v1::EFFORT_FULL, options_.budget_s}, [&](Profiler& profiler) {
          Recorder recorder(profiler, recording);
          ASSIGN_OR_RETURN(*tuning.mutable_result(), Search(recorder, search));
          return absl::OkStatus();
        }));
    // A matmul's sweep has far more candidates than a bug report needs.
    constexpr int kMostReported = 5000;
    if (problem.is_matmul() && recording.entries_size() > kMostReported)
      recording.mutable_entries()->DeleteSubrange(kMostReported,
                                                  recording.entries_size() - kMostReported);
    Add(Tuning(check, tuning.result()));
    return absl::OkStatus();
  }

  const Options& options_;
  const std::function<void(const v1::Finding&)>& on_finding_;
  std::unique_ptr<RemoteDevice> device_;
  v1::DoctorReport report_;
};

}  // namespace

v1::DoctorReport Examine(const Options& options,
                         const std::function<void(const v1::Finding&)>& on_finding) {
  return Examination(options, on_finding).Run();
}

}  // namespace autotune::doctor
