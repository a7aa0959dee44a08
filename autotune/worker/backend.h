// The interfaces that a library and its device implement to be served by a worker. UNIMPLEMENTED
// means that the device cannot run the problem. Other errors follow verify::Device:
// RESOURCE_EXHAUSTED is out of memory, and DATA_LOSS ends the process.
//
//   RETURN_IF_ERROR(backend.Acquire().status());  // Only launching needs this.
//   ASSIGN_OR_RETURN(auto planner, backend.Open(problem, "cudnn"));
//   ASSIGN_OR_RETURN(auto plan, planner->Build(algorithm));
//   RETURN_IF_ERROR(plan->Launch(buffers));
#ifndef AUTOTUNE_WORKER_BACKEND_H_
#define AUTOTUNE_WORKER_BACKEND_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/clock.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"
#include "autotune/verify/device.h"
#include "autotune/worker/timer.h"

namespace autotune {

struct ListOptions {
  v1::Effort effort = v1::EFFORT_FULL;
  // The sweep ends at this time, by SteadyNow. The heuristic lists are always complete.
  absl::Time deadline = absl::InfiniteFuture();
  int threads = 1;
  // At any effort, the hints that the library accepts are listed right after its own order. They
  // may come from another problem, device or version, so only their ids and knobs count.
  std::vector<v1::AlgorithmProto> hints;
  // A stop request ends the sweep as the deadline does.
  std::stop_token stop;

  bool Expired() const { return stop.stop_requested() || SteadyNow() >= deadline; }
};

// Takes candidates as they are found, from one thread at a time.
using CandidateSink = std::function<void(std::vector<v1::Candidate>)>;

// Lists and builds the candidates that one library has for one problem.
class Planner {
 public:
  virtual ~Planner() = default;

  // Lists each candidate once, the library's own order first. Returns whether it listed them all.
  virtual absl::StatusOr<bool> List(const ListOptions& options, const CandidateSink& sink) = 0;

  // Returns the value for v1::Coverage, or 0 if the library does not say.
  virtual int64_t StrictestAlignmentBytes() { return 0; }

  // Returns what the library says of the device and of its algorithms, as JSON for a bug report.
  virtual absl::StatusOr<std::string> Facts() { return "{}"; }

  // Builds a plan from the id and knobs alone. It may be called from several threads at once.
  virtual absl::StatusOr<std::unique_ptr<Plan>> Build(const v1::AlgorithmProto& algorithm) = 0;
};

class Backend {
 public:
  struct Hardware {
    verify::Device* device;
    Timer* timer;
  };

  virtual ~Backend() = default;

  // Describes the device, and proves that its libraries work.
  virtual absl::StatusOr<v1::Device> Describe() = 0;
  // Returns the UUID of each GPU that the process can see, in hexadecimal. The backend uses the
  // first.
  virtual std::vector<std::string> Uuids() const { return {}; }

  // Takes hold of the device, for the life of the backend. Listing does not need it.
  virtual absl::StatusOr<Hardware> Acquire() = 0;

  // `library` is one that Describe names, and that runs the problem's operation. Plans can be
  // launched if the device was acquired before this call.
  virtual absl::StatusOr<std::unique_ptr<Planner>> Open(const Problem& problem,
                                                        const std::string& library) = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_WORKER_BACKEND_H_
