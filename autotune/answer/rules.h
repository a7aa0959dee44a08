// Operators' pins and denials. A RuleSet keeps the latest rule about each subject, lifted ones
// included. Threads may share one as long as none calls Apply.
#ifndef AUTOTUNE_ANSWER_RULES_H_
#define AUTOTUNE_ANSWER_RULES_H_

#include <map>
#include <string>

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

  // Each returns null unless a rule is in force.
  const v1::Rule* Find(const std::string& subject) const;
  const v1::Rule* PinOf(const ResultKey& key) const;
  const v1::Rule* DenialOf(const ResultKey& key, const v1::AlgorithmProto& algorithm) const;

  const std::map<std::string, v1::Rule>& all() const { return rules_; }

 private:
  std::map<std::string, v1::Rule> rules_;
};

}  // namespace autotune

#endif  // AUTOTUNE_ANSWER_RULES_H_
