#ifndef AUTOTUNE_SEARCH_RANKER_H_
#define AUTOTUNE_SEARCH_RANKER_H_

#include <memory>
#include <utility>
#include <vector>

#include "autotune/v1/result.pb.h"

namespace autotune {

// What has happened since the last ranking. Candidates are numbered from 0 as they are listed.
struct RankerUpdate {
  struct Listed {
    Listed(const v1::Candidate& candidate, bool may_propose);

    int64_t engine;
    std::vector<std::pair<int64_t, int64_t>> knobs;
    // A caller who sets no constraints accepts it.
    bool usual;
    // The ranker may propose it. Otherwise it only learns from its time.
    bool open;
  };
  struct Tried {
    int number;
    // Infinite if it failed.
    double time_us;
  };

  std::vector<Listed> listed;
  std::vector<Tried> tried;
  // It is being tried now, and is in the next `tried`.
  int running = 0;
};

struct Ranking {
  // Open candidates with the speed that may be hoped of them, as a heap with the greatest on top.
  std::vector<std::pair<float, int>> scores;
  // What it took to make, by a count of its operations, so that a replay does not depend on its
  // host.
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
