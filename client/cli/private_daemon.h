// Finds, starts and stops the user's private daemon. It keeps a daemon that it has reached from
// exiting for as long as this process lives.
#ifndef CLIENT_CLI_PRIVATE_DAEMON_H_
#define CLIENT_CLI_PRIVATE_DAEMON_H_

#include <string>

#include "absl/status/statusor.h"
#include "autotune/base/private_folder.h"

namespace autotune::cli {

class PrivateDaemon {
 public:
  // Touches no file.
  static absl::StatusOr<PrivateDaemon> Locate();

  const std::string& folder() const { return folder_; }
  // Returns the address as a user would write it. Reach may return another form.
  std::string plain_address() const { return "unix:" + folder_ + "/" + kPrivateSocket; }
  bool HasStore() const;

  // Returns the daemon's address. It starts one if none runs, or in place of one that is older than
  // this program or has been uninstalled, and then says so on standard error.
  absl::StatusOr<std::string> Reach() const;
  // Returns once the daemon has ended, with whether one was running.
  absl::StatusOr<bool> Stop() const;

 private:
  explicit PrivateDaemon(std::string folder) : folder_(std::move(folder)) {}

  std::string PathOf(const char* name) const { return folder_ + "/" + name; }
  absl::Status MakeFolder() const;
  absl::StatusOr<std::string> SocketPath() const;
  absl::Status Launch(const std::string& socket) const;
  absl::Status End(const std::string& socket) const;

  std::string folder_;
};

}  // namespace autotune::cli

#endif  // CLIENT_CLI_PRIVATE_DAEMON_H_
