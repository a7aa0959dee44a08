// Writes and reads the JSON form of run.proto's messages, without a protobuf runtime.
#ifndef CLIENT_PRELOAD_PROTOCOL_H_
#define CLIENT_PRELOAD_PROTOCOL_H_

#include <string>

#include "client/preload/calls.h"

namespace autotune::preload {

// Returns the request as a wire::RunRequest in JSON.
std::string Encode(const Request& request);
// Reads a wire::RunReply. It throws if that holds no reply to a library call.
Reply DecodeReply(const std::string& json);

}  // namespace autotune::preload

#endif  // CLIENT_PRELOAD_PROTOCOL_H_
