#ifndef CLIENT_CLI_HISTORY_H_
#define CLIENT_CLI_HISTORY_H_

#include <array>
#include <deque>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "autotune/v1/admin.pb.h"

namespace autotune::cli {

// Records the load while `top` watches, and draws one small chart for each measure.
class History {
 public:
  void Add(const v1::StatsResponse& stats, absl::Time now);
  // Draws the newest sample at the right. Without `blocks`, it keeps to ASCII.
  std::string Render(int width, bool blocks) const;

 private:
  struct Sample {
    absl::Time time;
    // The values are hits, misses and tunings, as counts or as rates, and then the queue's length.
    std::array<double, 4> values;
  };

  std::optional<Sample> counts_;
  std::deque<Sample> samples_;
};

}  // namespace autotune::cli

#endif  // CLIENT_CLI_HISTORY_H_
