// WorkerProcess owns one worker process, which it starts on demand and can start again. Only Cancel
// is thread-safe. Of Receive's errors, ABORTED says how the worker died, DEADLINE_EXCEEDED leaves
// it running, and CANCELLED follows Cancel.
#ifndef AUTOTUNE_SUPERVISOR_PROCESS_H_
#define AUTOTUNE_SUPERVISOR_PROCESS_H_

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/supervisor/spawn.h"
#include "autotune/v1/worker.pb.h"
#include "autotune/worker/channel.h"

namespace autotune {

// Returns the path of the program `name` in the folder of the running one.
std::string SiblingProgram(const std::string& name);

// Returns the part of this process's environment that the loader and a worker's libraries read,
// which holds no secret. `library_path` goes before LD_LIBRARY_PATH.
Variables WorkerEnvironment(const std::string& library_path = "");

class WorkerProcess {
 public:
  explicit WorkerProcess(Command command, Variables environment = WorkerEnvironment());
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { Stop(); }

  // Returns whether a worker has been started and is alive. One that has died is cleared away.
  bool Running();

  // Asks a worker what it runs on.
  absl::StatusOr<v1::Device> Describe(absl::Duration timeout);
  // Returns the GPU's UUID once Describe has been called. It is empty for another device.
  const std::string& uuid() const { return uuid_; }
  // Makes each later worker describe itself first. One with another device model or other library
  // versions is stopped, with FAILED_PRECONDITION, since its results would be filed wrongly.
  void Expect(const v1::Device& device, absl::Duration timeout);
  // Starts a worker if there is none.
  absl::Status Start();

  // Sends the request, starting a worker if there is none. A worker's death shows in Receive.
  absl::Status Send(const wire::Request& request);
  absl::StatusOr<wire::Reply> Receive(absl::Time deadline);
  // Sends, and waits for the one reply. A worker that does not reply in time is killed.
  absl::StatusOr<wire::Reply> Call(const wire::Request& request, absl::Duration timeout);
  // Works like Call, but returns an error in the reply as the status.
  absl::StatusOr<wire::Reply> Ask(const wire::Request& request, absl::Duration timeout);

  // Kills the worker, and returns how it ended.
  std::string Stop();
  // Makes the present call and all later ones fail soon.
  void Cancel() { cancelled_ = true; }

 private:
  absl::Status Vouch();

  const Command command_;
  const Variables environment_;
  std::optional<v1::Device> expected_;
  absl::Duration start_timeout_;
  absl::Time next_memory_check_ = absl::InfinitePast();
  std::string uuid_;
  pid_t pid_ = 0;
  std::unique_ptr<Channel> channel_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_PROCESS_H_
