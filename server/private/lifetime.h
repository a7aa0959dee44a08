// Decides when a private daemon begins and ends. autotune/base/private_folder.h has the locks.
#ifndef SERVER_PRIVATE_LIFETIME_H_
#define SERVER_PRIVATE_LIFETIME_H_

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "autotune/v1/private.pb.h"

namespace autotune {

// Leaves the caller's session, moves into `folder`, and waits until an earlier daemon has ended.
// The process forks and its parent exits, so call this before any thread starts.
absl::Status BecomePrivateDaemon(const std::string& folder);

wire::DaemonDescription DescribeDaemon();

// Has the daemon end as it does on SIGTERM.
void EndDaemon();

// Ends the daemon once it has had no caller and no job for a while.
class IdleExit {
 public:
  explicit IdleExit(absl::Duration after) : after_(after) {}

  // Counts a call as a sign of use. Thread-safe.
  void NoteUse() { used_ = true; }
  // Call it periodically, from one thread. A change in `work_done` counts as use too.
  void Check(bool has_running_job, int64_t work_done);

 private:
  const absl::Duration after_;
  std::atomic<bool> used_ = true;
  int64_t work_done_ = 0;
  absl::Time last_use_;
};

}  // namespace autotune

#endif  // SERVER_PRIVATE_LIFETIME_H_
