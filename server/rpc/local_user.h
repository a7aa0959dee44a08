// Finds which user of this host is at the other end of a TCP connection.
#ifndef SERVER_RPC_LOCAL_USER_H_
#define SERVER_RPC_LOCAL_USER_H_

#include <sys/types.h>

#include <optional>

#include "absl/strings/string_view.h"

namespace autotune {

// `peer` is gRPC's name for the caller's end, such as "ipv4:127.0.0.1:43210", and `port` is ours.
// Returns nothing if that end is on another host or is closed. It takes some milliseconds.
std::optional<uid_t> UserAt(absl::string_view peer, int port);

}  // namespace autotune

#endif  // SERVER_RPC_LOCAL_USER_H_
