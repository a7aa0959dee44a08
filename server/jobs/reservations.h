// Tracks the GPUs that programs are using. A background job would slow such a program, and be noisy
// itself. Thread-safe.
#ifndef SERVER_JOBS_RESERVATIONS_H_
#define SERVER_JOBS_RESERVATIONS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/mutex.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// Thread-safe.
class Reservations {
 public:
  // Returns INVALID_ARGUMENT past the request's limits, and RESOURCE_EXHAUSTED if there are too
  // many holders.
  absl::StatusOr<v1::ReserveGpusResponse> Reserve(const v1::ReserveGpusRequest& request);
  // Replaces the set of GPUs that were reserved at the cluster's other daemons.
  void SetOthers(std::set<std::string> uuids);

  bool Holds(const std::string& uuid) const;
  // Returns the UUIDs of the GPUs that were reserved at this daemon.
  std::set<std::string> Own() const;

 private:
  struct Reservation {
    std::vector<std::string> uuids;
    absl::Time until;
  };

  mutable Mutex mutex_;
  std::map<std::string, Reservation> by_holder_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> others_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_JOBS_RESERVATIONS_H_
