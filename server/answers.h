// The forms of an answer.
#ifndef AUTOTUNE_SERVER_ANSWERS_H_
#define AUTOTUNE_SERVER_ANSWERS_H_

#include "absl/status/status.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/service.pb.h"
#include "server/catalog.h"

namespace autotune {

// A problem that has a place in the store.
struct Question {
  Problem problem;
  Scope scope;
};

v1::Answer Miss(const Question& question);

// Makes `answer` a miss with a reason.
v1::Answer WithError(v1::Answer answer, const absl::Status& error);

// The result's choice under the constraints. A miss if none of its candidates meets them.
v1::Answer AnswerFrom(const Question& question, const v1::TuningResult& result,
                      const v1::Constraints& constraints, v1::Source source);

// With no time in it.
v1::Answer HeuristicAnswer(const Question& question, const v1::Candidate& pick);

// Whether the candidate meets the constraints and is not known to be bad.
bool MayServe(const Question& question, const v1::Constraints& constraints,
              const v1::Candidate& candidate);

}  // namespace autotune

#endif  // AUTOTUNE_SERVER_ANSWERS_H_
