#ifndef AUTOTUNE_SUPERVISOR_BUILD_AHEAD_H_
#define AUTOTUNE_SUPERVISOR_BUILD_AHEAD_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "autotune/v1/worker.pb.h"

namespace autotune {

// Tracks, in the daemon, the plans that a worker builds ahead of their use.
class BuildAhead {
 public:
  void Add(const v1::AlgorithmProto& algorithm);
  // Records that the worker has built the plan in order to run it.
  void Use(const std::string& key);
  // Records that the plan is out of the race, so that no later worker builds it ahead.
  void Drop(const std::string& key);
  // Records that the worker is a new one, which has built nothing.
  void Restart();

  // Returns whether there are algorithms that the worker has not been told of.
  bool has_news() const { return next_ < algorithms_.size(); }
  // Returns a request to build those algorithms. `used_only` skips the ones that have never run.
  wire::Request NextRequest(double within_s, bool used_only);
  void Note(const wire::Reply& reply);

  bool Built(const std::string& key) const;
  // Returns whether the worker may be in the middle of a build.
  bool building() const { return asked_ > 0; }

 private:
  enum class State : uint8_t { kWanted, kAsked, kBuilt, kDropped };
  struct Entry {
    State state = State::kWanted;
    bool used = false;
  };

  void Set(const std::string& key, State next);

  std::vector<v1::AlgorithmProto> algorithms_;
  size_t next_ = 0;
  absl::flat_hash_map<std::string, Entry> entries_;
  int asked_ = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_BUILD_AHEAD_H_
