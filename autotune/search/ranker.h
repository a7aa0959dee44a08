#ifndef AUTOTUNE_SEARCH_RANKER_H_
#define AUTOTUNE_SEARCH_RANKER_H_

#include <memory>
#include <utility>
#include <vector>

#include "autotune/v1/result.pb.h"

namespace autotune {

// Tells the ranker what has happened since its last ranking. Candidates count from 0 as listed.
struct RankerUpdate {
  struct Listed {
    Listed(const v1::Candidate& candidate, bool may_propose);

    int64_t engine;
    std::vector<std::pair<int64_t, int64_t>> knobs;
    // A caller who sets no constraints accepts the candidate.
    bool usual;
    // The ranker may propose the candidate. Otherwise it only learns from its time.
    bool open;
  };
  struct Tried {
    int number;
    // The time is infinite if the candidate failed.
    double time_us;
  };

  std::vector<Listed> listed;
  std::vector<Tried> tried;
  // The candidate with this number is being tried, and will be in the next update's `tried`.
  int running = 0;
};

struct Ranking {
  // This max-heap holds the score (an optimistic speed) and the number of open candidates.
  std::vector<std::pair<float, int>> scores;
  // The ranking's cost comes from a count of operations, so that a replay is the same on any host.
  double cost_s = 0;
};

// Ranks the untried candidates by a model of the knobs. docs/search.md explains it.
class Ranker {
 public:
  static std::unique_ptr<Ranker> Create();
  virtual ~Ranker() = default;

  // Some candidate must have been tried.
  virtual Ranking Rank(const RankerUpdate& update) = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_RANKER_H_
