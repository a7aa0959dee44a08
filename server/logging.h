#ifndef SERVER_LOGGING_H_
#define SERVER_LOGGING_H_

#include <string>

namespace autotune {

// Sends the log, gRPC's included, to standard error: as text, or as one JSON object a line.
void SetUpLogging(const std::string& level, bool json);

}  // namespace autotune

#endif  // SERVER_LOGGING_H_
