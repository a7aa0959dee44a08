#include "server/serving/advice.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "autotune/base/status.h"
#include "autotune/operations/convolution/variants.h"

namespace autotune {
namespace {

void Rank(v1::Advice& advice) {
  const v1::Answer as_given = advice.forms(0).answer();
  for (v1::Advice::Form& form : *advice.mutable_forms()) {
    if (as_given.has_time_us() && form.answer().has_time_us()) {
      form.set_speedup(as_given.time_us() / form.answer().time_us());
    }
  }
  const auto time_us = [](const v1::Advice::Form& form) {
    return form.answer().has_time_us() ? form.answer().time_us() : INFINITY;
  };
  std::stable_sort(advice.mutable_forms()->begin(), advice.mutable_forms()->end(),
                   [&](const auto& a, const auto& b) { return time_us(a) < time_us(b); });
}

class Advising : public ReplyStream<v1::AdviseEvent> {
 public:
  Advising(v1::Advice advice, std::unique_ptr<ReplyStream<v1::TuneEvent>> tuning)
      : advice_(std::move(advice)), tuning_(std::move(tuning)) {}

  absl::StatusOr<Pulled> Pull(v1::AdviseEvent& event) override {
    if (tuning_ == nullptr) return Pulled::kEnded;
    while (event.event_case() == v1::AdviseEvent::EVENT_NOT_SET) {
      v1::TuneEvent tuned;
      ASSIGN_OR_RETURN(const Pulled pulled, tuning_->Pull(tuned));
      if (pulled == Pulled::kWaiting) return pulled;
      if (pulled == Pulled::kEnded) {
        tuning_.reset();
        Rank(advice_);
        *event.mutable_advice() = advice_;
      } else if (tuned.has_answer()) {
        *advice_.mutable_forms(tuned.index())->mutable_answer() = tuned.answer();
        ++done_;
      } else {
        *event.mutable_progress() = tuned.progress();
      }
    }
    event.set_forms_done(done_);
    event.set_forms_total(advice_.forms_size());
    return Pulled::kEvent;
  }

 private:
  v1::Advice advice_;
  std::unique_ptr<ReplyStream<v1::TuneEvent>> tuning_;
  int done_ = 0;
};

}  // namespace

NewStream<v1::AdviseEvent> Advise(Answerer& answerer, const Fleet& fleet,
                                  const v1::AdviseRequest& request, const Caller& caller) {
  ASSIGN_OR_RETURN(const ScopedProblem scoped, fleet.Ask(request.problem(), request.target()));
  ASSIGN_OR_RETURN(const std::vector<Variant> variants,
                   LayoutVariants(scoped.problem, scoped.scope.device));
  v1::TuneRequest tune;
  *tune.mutable_target() = request.target();
  *tune.mutable_constraints() = request.constraints();
  *tune.mutable_search() = request.search();
  v1::Advice advice;
  advice.set_caveat("The times leave out the cost of converting the data to each form.");
  for (const Variant& variant : variants) {
    v1::Advice::Form& form = *advice.add_forms();
    form.set_change(variant.change);
    *tune.add_problems() = *form.mutable_problem() = variant.problem.proto();
  }
  ASSIGN_OR_RETURN(auto tuning, answerer.Tune(tune.SerializeAsString(), caller));
  return std::make_unique<Advising>(std::move(advice), std::move(tuning));
}

}  // namespace autotune
