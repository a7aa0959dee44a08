// Operators' pins and denials. A RuleSet keeps the latest rule about each subject, lifted ones
// included. Threads may share one as long as none changes it. A copy shares the original's memory,
// so adding a few rules to a copy of a large set is quick.
#ifndef AUTOTUNE_ANSWER_RULES_H_
#define AUTOTUNE_ANSWER_RULES_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "autotune/problem/result_key.h"
#include "autotune/v1/record.pb.h"

namespace autotune {

inline constexpr const char* kRulePrefix = "rule|";

// Returns what a rule is about. The text starts with kRulePrefix, and is stable across releases.
std::string SubjectOf(const v1::Rule& rule);

class RuleSet {
 public:
  // Adds a rule, and returns whether it became the latest. The order of calls does not matter.
  bool Apply(const v1::Rule& rule);
  // Makes each rule the latest about its subject, in order.
  void Put(const std::vector<v1::Rule>& rules);

  // Returns the latest rule about the subject, even a lifted one, or null.
  const v1::Rule* Latest(const std::string& subject) const;
  // Each returns null unless a rule is in force.
  const v1::Rule* PinOf(const ResultKey& key) const;
  const v1::Rule* DenialOf(const ResultKey& key, const v1::AlgorithmProto& algorithm) const;

  // Both return rules that are in force, in the order of their subjects.
  std::vector<const v1::Rule*> InForce() const { return InForce(kRulePrefix); }
  std::vector<const v1::Rule*> Concerning(const ResultKey& key) const;

 private:
  using Layer = std::map<std::string, std::shared_ptr<const v1::Rule>>;

  const v1::Rule* Find(const std::string& subject) const;
  std::vector<const v1::Rule*> InForce(const std::string& prefix) const;

  // A later layer overrides the earlier ones, and is under a quarter of the size of the one before.
  std::vector<std::shared_ptr<const Layer>> layers_;
};

}  // namespace autotune

#endif  // AUTOTUNE_ANSWER_RULES_H_
