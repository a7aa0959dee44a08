#include "autotune/answer/rules.h"

#include <tuple>

#include "absl/strings/str_cat.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

std::string PinSubject(const ResultKey& key) {
  return absl::StrCat(kRulePrefix, "pin|", key.ToString());
}

std::string DenialPrefix(const ResultKey& key, bool every_problem) {
  return absl::StrCat(kRulePrefix, "deny|", key.model, "|", key.library, "|", key.version, "|",
                      every_problem ? "" : key.problem, "|");
}

std::string DenialSubject(const ResultKey& key, bool every_problem,
                          const v1::AlgorithmProto& algorithm, bool any_knobs) {
  return DenialPrefix(key, every_problem) +
         (any_knobs ? absl::StrCat(algorithm.algo_id()) : AlgorithmKey(algorithm));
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
  const v1::Rule* latest = Latest(SubjectOf(rule));
  if (latest != nullptr && order(rule) <= order(*latest)) return false;
  Put({rule});
  return true;
}

void RuleSet::Put(const std::vector<v1::Rule>& rules) {
  constexpr size_t kGrowth = 4;
  if (rules.empty()) return;
  auto layer = std::make_shared<Layer>();
  for (const v1::Rule& rule : rules) (*layer)[SubjectOf(rule)] = std::make_shared<v1::Rule>(rule);
  for (; !layers_.empty() && layers_.back()->size() <= kGrowth * layer->size(); layers_.pop_back())
    layer->insert(layers_.back()->begin(), layers_.back()->end());
  layers_.push_back(std::move(layer));
}

const v1::Rule* RuleSet::Latest(const std::string& subject) const {
  for (size_t i = layers_.size(); i-- > 0;) {
    if (const auto entry = layers_[i]->find(subject); entry != layers_[i]->end())
      return entry->second.get();
  }
  return nullptr;
}

const v1::Rule* RuleSet::Find(const std::string& subject) const {
  const v1::Rule* rule = Latest(subject);
  return rule == nullptr || rule->lifted() ? nullptr : rule;
}

std::vector<const v1::Rule*> RuleSet::InForce(const std::string& prefix) const {
  std::map<absl::string_view, const v1::Rule*> latest;
  for (const std::shared_ptr<const Layer>& layer : layers_) {
    for (auto entry = layer->lower_bound(prefix);
         entry != layer->end() && entry->first.starts_with(prefix); ++entry)
      latest[entry->first] = entry->second.get();
  }
  std::vector<const v1::Rule*> rules;
  for (const auto& [subject, rule] : latest) {
    if (!rule->lifted()) rules.push_back(rule);
  }
  return rules;
}

std::vector<const v1::Rule*> RuleSet::Concerning(const ResultKey& key) const {
  std::vector<const v1::Rule*> rules = InForce(DenialPrefix(key, /*every_problem=*/false));
  for (const v1::Rule* denial : InForce(DenialPrefix(key, /*every_problem=*/true)))
    rules.push_back(denial);
  if (const v1::Rule* pin = PinOf(key)) rules.push_back(pin);
  return rules;
}

const v1::Rule* RuleSet::PinOf(const ResultKey& key) const {
  return layers_.empty() ? nullptr : Find(PinSubject(key));
}

const v1::Rule* RuleSet::DenialOf(const ResultKey& key, const v1::AlgorithmProto& algorithm) const {
  if (layers_.empty()) return nullptr;
  for (const bool every_problem : {true, false}) {
    for (const bool any_knobs : {true, false}) {
      if (const v1::Rule* rule = Find(DenialSubject(key, every_problem, algorithm, any_knobs)))
        return rule;
    }
  }
  return nullptr;
}

}  // namespace autotune
