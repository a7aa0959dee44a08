// One rule on one problem, as a line of the JSON that bench/report.py reads.
#ifndef AUTOTUNE_BENCH_TRIAL_H_
#define AUTOTUNE_BENCH_TRIAL_H_

#include <cstdio>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "bench/rules.h"

namespace autotune::bench {

struct Trial {
  std::string suite;
  std::string problem;
  const char* rule;
  // Of the pick and of the true best, timed apart from the search.
  double time_us;
  double best_us;
  double search_s;
  v1::Coverage coverage;

  void Print() const {
    absl::PrintF(R"({"suite":"%s","problem":"%s","rule":"%s","time_us":%.4f,"best_us":%.4f,)"
                 R"("search_s":%.5f,"found":%d,"measured":%d})"
                 "\n",
                 absl::Utf8SafeCEscape(suite), absl::Utf8SafeCEscape(problem), rule, time_us,
                 best_us, search_s, coverage.found(), coverage.measured());
    std::fflush(stdout);
  }
};

}  // namespace autotune::bench

#endif  // AUTOTUNE_BENCH_TRIAL_H_
