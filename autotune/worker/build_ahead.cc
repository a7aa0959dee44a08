#include "autotune/worker/build_ahead.h"

#include "autotune/problem/algorithm.h"

namespace autotune {

void BuildAhead::Set(State& state, State next) {
  if (state == State::kUsed) return;
  asked_ += (next == State::kAsked ? 1 : 0) - (state == State::kAsked ? 1 : 0);
  state = next;
}

void BuildAhead::Add(const v1::AlgorithmProto& algorithm) {
  if (states_.try_emplace(AlgorithmKey(algorithm)).second) algorithms_.push_back(algorithm);
}

void BuildAhead::Use(const std::string& key) { Set(states_[key], State::kUsed); }

void BuildAhead::Restart() {
  next_ = 0;
  for (auto& [key, state] : states_) Set(state, State::kWanted);
}

wire::Request BuildAhead::NextRequest(double within_s) {
  wire::Request request;
  request.mutable_prepare()->set_within_s(within_s);
  for (; next_ < algorithms_.size(); ++next_) {
    State& state = states_.at(AlgorithmKey(algorithms_[next_]));
    if (state != State::kWanted) continue;
    Set(state, State::kAsked);
    *request.mutable_prepare()->add_algorithms() = algorithms_[next_];
  }
  return request;
}

void BuildAhead::Note(const wire::Reply& reply) {
  for (const std::string& key : reply.prepared()) Set(states_[key], State::kBuilt);
}

bool BuildAhead::Built(const std::string& key) const {
  const auto found = states_.find(key);
  return found == states_.end() || found->second >= State::kBuilt;
}

}  // namespace autotune
