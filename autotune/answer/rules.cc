#include "autotune/answer/rules.h"

#include <tuple>

#include "absl/strings/str_cat.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

std::string PinSubject(const ResultKey& key) {
  return absl::StrCat(kRulePrefix, "pin|", key.ToString());
}

std::string DenialSubject(const ResultKey& key, bool every_problem,
                          const v1::AlgorithmProto& algorithm, bool any_knobs) {
  return absl::StrCat(kRulePrefix, "deny|", key.model, "|", key.library, "|", key.version, "|",
                      every_problem ? "" : key.problem, "|",
                      any_knobs ? absl::StrCat(algorithm.algo_id()) : AlgorithmKey(algorithm));
}

}  // namespace

std::string SubjectOf(const v1::Rule& rule) {
  const ResultKey key{rule.problem(), rule.model(), rule.library().name(), rule.library().version(),
                      rule.cache_state()};
  return rule.kind() == v1::Rule::PIN
             ? PinSubject(key)
             : DenialSubject(key, false, rule.algorithm(), rule.any_knobs());
}

bool RuleSet::Apply(const v1::Rule& rule) {
  const auto order = [](const v1::Rule& r) {
    return std::tuple(r.at_unix_us(), r.lifted(), AlgorithmKey(r.algorithm()), r.who());
  };
  const auto [entry, is_new] = rules_.try_emplace(SubjectOf(rule), rule);
  if (is_new) return true;
  if (order(rule) <= order(entry->second)) return false;
  entry->second = rule;
  return true;
}

const v1::Rule* RuleSet::Find(const std::string& subject) const {
  const auto entry = rules_.find(subject);
  return entry == rules_.end() || entry->second.lifted() ? nullptr : &entry->second;
}

const v1::Rule* RuleSet::PinOf(const ResultKey& key) const {
  return rules_.empty() ? nullptr : Find(PinSubject(key));
}

const v1::Rule* RuleSet::DenialOf(const ResultKey& key, const v1::AlgorithmProto& algorithm) const {
  if (rules_.empty()) return nullptr;
  for (const bool every_problem : {true, false}) {
    for (const bool any_knobs : {true, false}) {
      if (const v1::Rule* rule = Find(DenialSubject(key, every_problem, algorithm, any_knobs)))
        return rule;
    }
  }
  return nullptr;
}

}  // namespace autotune
