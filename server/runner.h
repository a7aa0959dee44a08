#ifndef SERVER_RUNNER_H_
#define SERVER_RUNNER_H_

#include <filesystem>
#include <thread>
#include <vector>

#include "server/node.h"

namespace autotune {

// Starts a thread for each measuring device, which runs one job at a time until the node stops:
// the cluster's jobs while it can be reached, else the daemon's own. A device's library versions
// share its thread.
std::vector<std::jthread> StartRunners(Node& node, const std::filesystem::path& record_folder);

}  // namespace autotune

#endif  // SERVER_RUNNER_H_
