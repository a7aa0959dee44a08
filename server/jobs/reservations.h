// Which GPUs programs are using. A background job would slow such a program, and be noisy itself.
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
  // INVALID_ARGUMENT past the request's limits, and RESOURCE_EXHAUSTED if there are too many
  // holders.
  absl::StatusOr<v1::ReserveGpusResponse> Reserve(const v1::ReserveGpusRequest& request);
  // Replaces those that were made at the cluster's other daemons.
  void SetOthers(std::set<std::string> uuids);

  bool Holds(const std::string& uuid) const;
  // Those that were made at this daemon.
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
