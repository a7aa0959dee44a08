#ifndef AUTOTUNE_SUPERVISOR_QUARANTINE_H_
#define AUTOTUNE_SUPERVISOR_QUARANTINE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "autotune/problem/algorithm.h"

namespace autotune {

// Keeps the kernel families that fault again and again from being run, since each fault costs a new
// worker. A family is an id or an engine, or those of its configs that share some knob values. It
// is dropped once three of its members have faulted and none has run.
//
// One quarantine serves all the searches of one device, library and variety of problem. It
// remembers a family for the later searches, unless a member has run for an earlier problem. Not
// thread-safe.
class Quarantine {
 public:
  // Forgets what held only for the last problem.
  void BeginSearch();

  // Records that the algorithm ran, which releases the dropped families that it belongs to.
  void NoteSuccess(const v1::AlgorithmProto& algorithm);
  // Records a fault. If not `lasting`, the algorithm may only have been too slow for this problem.
  void NoteFault(const v1::AlgorithmProto& algorithm, bool lasting);

  // Returns why the algorithm should not be run, if it should not.
  std::optional<std::string> Objection(const v1::AlgorithmProto& algorithm) const;

 private:
  using Setting = std::pair<int64_t, int64_t>;

  struct Family {
    // The members share these knob values. With none, the family is the whole id.
    Knobs knobs;
    bool lasting;

    bool Has(const v1::AlgorithmProto& algorithm) const;
  };

  // Successes holds the settings of the algorithms that have run.
  struct Successes {
    bool any = false;
    absl::flat_hash_set<Setting> settings;

    bool MayInclude(const Knobs& family) const;
  };

  struct Engine {
    std::vector<Family> dropped;
    Successes earlier;
    // The fields below cover the present search. A fault is noted as the family of that one config.
    Successes now;
    std::vector<Family> faults;
  };

  static std::optional<Family> FamilyBehindLastFault(const Engine& engine);

  std::map<int64_t, Engine> engines_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_QUARANTINE_H_
