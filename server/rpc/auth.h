// Decides who a caller is, and what it may do. docs/security.md has the token file's format.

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

// Each role includes those before it. Pushed results are served to others unchecked. A token of the
// role "tune" may push, and another user of the host may not.
enum class Role : uint8_t { kRead, kTune, kPush, kAdmin };

struct Identity {
  // The name is empty if the daemon asks for none.
  std::string name;
  Role role = Role::kAdmin;
  // True if the caller is the daemon itself, checking that it answers.
  bool is_probe = false;
  // A local caller's role follows from its user, which is looked up only where it matters.
  bool is_local = false;
  std::optional<uid_t> user;

  // Describes the caller for the log.
  std::string Who() const;
  // PERMISSION_DENIED names the role that is missing.
  absl::Status Require(Role needed) const;
};

// The daemon's own user and root may do everything, and others may look up and tune.
Identity LocalIdentity(std::optional<uid_t> user);

// Holds the bearer tokens. No error quotes their file. Thread-safe.
class Tokens {
 public:
  // On an error, the tokens stay as they were.
  absl::Status Load(const std::string& path);

  // Takes the header's value. Returns UNAUTHENTICATED if it holds no known token.
  absl::StatusOr<Identity> Identify(absl::string_view authorization) const;

 private:
  mutable Mutex mutex_;
  // The keys are digests, so that the time of a search says nothing of a token.
  std::map<std::string, Identity> identities_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_RPC_AUTH_H_
