// Who a caller is, and what it may do. docs/security.md has the file's format.

#ifndef SERVER_RPC_AUTH_H_
#define SERVER_RPC_AUTH_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "autotune/base/mutex.h"

namespace autotune {

// Each includes those before it. Pushed results are served to others unchecked. A token of the role
// "tune" may push, and another user of the host may not.
enum class Role : uint8_t { kRead, kTune, kPush, kAdmin };

struct Identity {
  // Empty if the daemon asks for no name.
  std::string name;
  Role role = Role::kAdmin;
  // The daemon itself, seeing whether it answers.
  bool is_probe = false;
  // Its role follows from its user on this host, which is looked up only where it matters.
  bool is_local = false;
  std::optional<uid_t> user;

  // For the log.
  std::string Who() const;
  // PERMISSION_DENIED names the role that is missing.
  absl::Status Require(Role needed) const;
};

// The daemon's own user and root may do everything, and others may look up and tune.
Identity LocalIdentity(std::optional<uid_t> user);

// Bearer tokens. No error quotes the file. Thread-safe.
class Tokens {
 public:
  // On an error, the tokens stay as they were.
  absl::Status Load(const std::string& path);

  // `authorization` is the header's value. UNAUTHENTICATED if it holds no known token.
  absl::StatusOr<Identity> Identify(absl::string_view authorization) const;

 private:
  mutable Mutex mutex_;
  // By digest, so that the time of a search says nothing of a token.
  std::map<std::string, Identity> identities_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_RPC_AUTH_H_
