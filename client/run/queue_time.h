// How long a daemon's queue will take.
#ifndef AUTOTUNE_CLIENT_RUN_QUEUE_TIME_H_
#define AUTOTUNE_CLIENT_RUN_QUEUE_TIME_H_

#include <string>

#include "autotune/v1/admin.pb.h"

namespace autotune::run {

// "about 2m10s", by the mean of the tunings so far and the number of devices. Before any tuning
// it is "at most" what `budget_s` for each job comes to. Empty if there is no job, or no device.
std::string QueueTime(const v1::StatsResponse& stats, double budget_s);

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_QUEUE_TIME_H_
