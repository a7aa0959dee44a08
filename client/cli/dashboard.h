#ifndef CLIENT_CLI_DASHBOARD_H_
#define CLIENT_CLI_DASHBOARD_H_

#include <string>

#include "autotune/v1/admin.pb.h"

namespace autotune::cli {

// Returns what `stats` prints and `top` shows, as printable lines of at most `width` columns.
// `history` goes below the counts.
std::string RenderDashboard(const v1::StatsResponse& stats, int width,
                            const std::string& history = "", bool colour = false);

// Returns a text like "racing 120/3312, best 41.0 us".
std::string ProgressText(const v1::Progress& progress);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_DASHBOARD_H_
