// Problems that differ in one size form a line. A few on each line are searched, where the winner
// changes, and the rest race those winners.
#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "autotune/problem/algorithm.h"
#include "autotune/problem/outline.h"
#include "server/jobs/hints.h"
#include "server/jobs/tuning_plan.h"

namespace autotune {
namespace {

// A shorter line would be nearly all ends.
constexpr size_t kShortestLine = 5;
// Beside its two ends, a line gets one search for so many problems that have no result.
constexpr size_t kProblemsPerSearch = 32;

struct Line {
  // Tasks are keyed by the root of their size, since winners change faster among small sizes.
  std::multimap<double, int> members;
  size_t searches_left = 2;
};

class InLines : public TuningPlan {
 public:
  explicit InLines(std::vector<Task> tasks) : TuningPlan(std::move(tasks)) {}

 private:
  using Place = std::multimap<double, int>::const_iterator;

  void Plan(double /*elapsed_s*/) override {
    bool searching = outlines_.empty() && FormLines();
    for (Line& line : lines_) searching |= SearchNext(line);
    if (!searching) RaceTheRest();
  }

  bool IsMissing(int index) const {
    return task(index).open && !(task(index).standing && task(index).standing->winner);
  }
  // An algorithm means something only to problems of the same operation and variety.
  std::pair<const Operation*, std::string> VarietyOf(int index) const {
    const Problem& problem = *task(index).problem;
    return {&problem.operation(), problem.operation().Variety(problem.proto())};
  }
  // Returns the task's result if it has had more than a short race, and else null.
  const ResultSummary* Searched(int index) const {
    const std::optional<ResultSummary>& standing = task(index).standing;
    return standing && !standing->result.coverage().short_race() ? &*standing : nullptr;
  }

  // Each problem joins the longest line that it lies on. Returns whether any needs its own search.
  bool FormLines() {
    using LineKey = std::tuple<std::vector<std::string>, size_t, std::vector<double>>;
    const auto key_of = [&](int index, size_t axis) {
      LineKey key(outlines_[index].traits, axis, outlines_[index].sizes);
      std::get<2>(key)[axis] = 0;
      return key;
    };
    std::map<LineKey, size_t> lengths;
    for (int i = 0; i < size(); ++i) {
      outlines_.push_back(Outline::Of(task(i).problem->operation(), task(i).problem->key()));
      for (size_t axis = 0; axis < outlines_[i].sizes.size(); ++axis) ++lengths[key_of(i, axis)];
    }
    std::map<LineKey, Line> lines;
    bool searching = false;
    for (int i = 0; i < size(); ++i) {
      size_t longest = 0;
      size_t along = 0;
      for (size_t axis = 0; axis < outlines_[i].sizes.size(); ++axis) {
        if (const size_t length = lengths[key_of(i, axis)]; length > longest)
          std::tie(longest, along) = std::pair(length, axis);
      }
      if (longest >= kShortestLine) {
        lines[key_of(i, along)].members.emplace(std::sqrt(outlines_[i].sizes[along]), i);
        // A result that is only short or cut short is deepened in idle time.
        if (!IsMissing(i)) Settle(i);
      } else if (task(i).open) {
        Give(i, task(i).search, /*last=*/true);
        searching = true;
      }
    }
    for (auto& [key, line] : lines) {
      line.searches_left +=
          std::ranges::count_if(line.members,
                                [&](const auto& member) { return IsMissing(member.second); }) /
          kProblemsPerSearch;
      lines_.push_back(std::move(line));
    }
    return searching;
  }

  // Returns whether it has ordered any search.
  bool SearchNext(Line& line) {
    // A task that failed cannot serve as an end of the line.
    std::erase_if(line.members, [&](const auto& member) {
      return !task(member.second).open && !task(member.second).standing;
    });
    if (line.members.empty()) return false;
    std::vector<int> next = {line.members.begin()->second};
    if (line.members.size() > 1) next.push_back(line.members.rbegin()->second);
    std::erase_if(next, [&](int index) { return !IsMissing(index); });
    if (next.empty() && line.searches_left > 0) next = MiddleOfWidestChange(line);
    for (const int index : next) Give(index, task(index).search, /*last=*/true);
    line.searches_left -= std::min(line.searches_left, next.size());
    return !next.empty();
  }

  // Returns one task at most. Ends that agree may hide a change, so the first middle is always due.
  std::vector<int> MiddleOfWidestChange(const Line& line) const {
    std::vector<Place> searched;
    for (auto place = line.members.begin(); place != line.members.end(); ++place) {
      if (Searched(place->second) != nullptr) searched.push_back(place);
    }
    const auto winner = [&](Place place) {
      return AlgorithmKey(Searched(place->second)->winner.value_or(v1::AlgorithmProto()));
    };
    std::vector<int> middle;
    std::pair<double, double> best = {0, 0};
    for (size_t i = 1; i < searched.size(); ++i) {
      const auto [left, right] = std::pair(searched[i - 1], searched[i]);
      if (searched.size() > 2 && winner(left) == winner(right)) continue;
      for (auto place = left; place != right; ++place) {
        const std::pair merit(right->first - left->first,
                              -std::fabs(left->first + right->first - 2 * place->first));
        if (IsMissing(place->second) && (middle.empty() || merit > best)) {
          best = merit;
          middle = {place->second};
        }
      }
    }
    return middle;
  }

  // The searched problems of other lines give hints too, as far as there is room.
  void RaceTheRest() {
    std::vector<int> searched;
    for (int i = 0; i < size(); ++i) {
      if (Searched(i) != nullptr) searched.push_back(i);
    }
    for (int i = 0; i < size(); ++i) {
      if (!IsMissing(i)) continue;
      std::vector<std::pair<double, int>> nearest;
      nearest.reserve(searched.size());
      const auto variety = VarietyOf(i);
      for (const int other : searched) {
        if (VarietyOf(other) == variety)
          nearest.emplace_back(outlines_[i].DistanceTo(outlines_[other]), other);
      }
      std::ranges::sort(nearest);
      nearest.resize(std::min(nearest.size(), kHintingNeighbours));
      v1::SearchOptions race = task(i).search;
      race.set_short_race(true);
      std::vector<std::vector<v1::AlgorithmProto>> leaders;
      leaders.reserve(nearest.size());
      for (const auto& [distance, other] : nearest) leaders.push_back(Searched(other)->leaders);
      AddHintsOfNeighbours(leaders, race);
      Give(i, std::move(race), /*last=*/true);
    }
  }

  std::vector<Outline> outlines_;
  std::vector<Line> lines_;
};

}  // namespace

std::unique_ptr<TuningPlan> TuningPlan::Together(std::vector<Task> tasks) {
  return std::make_unique<InLines>(std::move(tasks));
}

}  // namespace autotune
