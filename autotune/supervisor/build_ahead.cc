#include "autotune/supervisor/build_ahead.h"

#include <utility>

#include "autotune/problem/algorithm.h"

namespace autotune {

void BuildAhead::Set(const std::string& key, State next) {
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.state == State::kDropped) return;
  const State before = std::exchange(found->second.state, next);
  asked_ += (next == State::kAsked ? 1 : 0) - (before == State::kAsked ? 1 : 0);
}

void BuildAhead::Add(const v1::AlgorithmProto& algorithm) {
  if (entries_.try_emplace(AlgorithmKey(algorithm)).second) algorithms_.push_back(algorithm);
}

void BuildAhead::Use(const std::string& key) {
  entries_[key].used = true;
  Set(key, State::kBuilt);
}

void BuildAhead::Drop(const std::string& key) { Set(key, State::kDropped); }

void BuildAhead::Restart() {
  next_ = 0;
  for (const auto& [key, entry] : entries_) Set(key, State::kWanted);
}

wire::Request BuildAhead::NextRequest(double within_s, bool used_only) {
  wire::Request request;
  request.mutable_prepare()->set_within_s(within_s);
  for (; has_news(); ++next_) {
    const std::string key = AlgorithmKey(algorithms_[next_]);
    const Entry& entry = entries_.at(key);
    if (entry.state != State::kWanted || (used_only && !entry.used)) continue;
    Set(key, State::kAsked);
    *request.mutable_prepare()->add_algorithms() = algorithms_[next_];
  }
  return request;
}

void BuildAhead::Note(const wire::Reply& reply) {
  for (const std::string& key : reply.prepared()) Set(key, State::kBuilt);
}

bool BuildAhead::Built(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() || found->second.state >= State::kBuilt;
}

}  // namespace autotune
