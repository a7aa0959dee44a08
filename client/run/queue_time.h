// Estimates how long a daemon's queue will take, from its statistics alone. Thread-safe.
#ifndef AUTOTUNE_CLIENT_RUN_QUEUE_TIME_H_
#define AUTOTUNE_CLIENT_RUN_QUEUE_TIME_H_

#include <string>

#include "autotune/v1/admin.pb.h"

namespace autotune::run {

// Returns a text like "about 2m10s", from the mean tuning time and the number of devices. Before
// any tuning it says "at most", and counts `budget_s` a job. With no job or device, it returns "".
std::string QueueTime(const v1::StatsResponse& stats, double budget_s);

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_QUEUE_TIME_H_
