// Parses the daemon's HOST:PORT address. A malformed one is INVALID_ARGUMENT.
#ifndef AUTOTUNE_BASE_ADDRESS_H_
#define AUTOTUNE_BASE_ADDRESS_H_

#include <cstdint>
#include <string>

#include "absl/strings/numbers.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {

inline constexpr const char* kDefaultAddress = "127.0.0.1:7717";

// Returns the HOST. It checks the port, as gRPC takes a missing one for 443 and wraps a large one.
inline absl::StatusOr<std::string> HostOf(const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Invalid("the address ", Quoted(address), " is not HOST:PORT");
  }
  return address.substr(0, colon);
}

}  // namespace autotune

#endif  // AUTOTUNE_BASE_ADDRESS_H_
