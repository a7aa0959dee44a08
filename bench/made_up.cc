#include "bench/made_up.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "autotune/problem/algorithm.h"
#include "autotune/records/records.h"

namespace autotune {

v1::Problem MadeUpProblem(int64_t index) {
  v1::Problem problem;
  const int64_t batch = index / 2 % 1000 + 1;
  const int64_t width = 8 * (index / 2000 + 1);
  if (index % 2 == 1) {
    v1::RowMajorMatmul& matmul = *problem.mutable_row_major_matmul();
    matmul.set_m(batch);
    matmul.set_n(width);
    matmul.set_k(4096);
    matmul.set_transpose_b(true);
    matmul.set_type(v1::BF16);
    return problem;
  }
  v1::Convolution& conv = *problem.mutable_convolution();
  conv.set_batch(batch);
  conv.set_input_channels(64);
  conv.set_output_channels(width);
  conv.mutable_input()->set_type(v1::F16);
  for (int i = 0; i < 2; ++i) {
    v1::Convolution::Dimension& dimension = *conv.add_spatial();
    dimension.set_size(56);
    dimension.set_window(3);
    dimension.set_pad_low(1);
    dimension.set_pad_high(1);
  }
  return problem;
}

v1::Record MadeUpResult(int64_t index, double time_us, int kept) {
  v1::Record record;
  v1::TuningResult& result = *record.mutable_result();
  const Problem problem = *Problem::Create(MadeUpProblem(index));
  *result.mutable_problem() = problem.proto();
  v1::Device& device = *result.mutable_device();
  device.set_name("Made-up H100");
  device.set_compute_capability(90);
  device.set_core_count(132);
  device.set_l2_bytes(50 << 20);
  device.set_memory_bytes(int64_t{79} << 30);
  AddLibrary(device, kCudnn, 9, 19, 0);
  AddLibrary(device, kCublasLt, 13, 1, 0);
  *result.mutable_library() = *DefaultLibrary(problem, device);
  for (int i = 0; i < kept; ++i) {
    v1::Measurement& measurement = *result.add_kept();
    measurement.set_time_us(time_us * (1 + 0.1 * i));
    measurement.set_spread_us(time_us / 100);
    measurement.set_samples(40);
    v1::Candidate& candidate = *measurement.mutable_candidate();
    *candidate.mutable_algorithm() = MakeAlgorithm(i + 1, {{1, 20}, {5, 1}, {6, 3}, {8, 2}}, 4096);
    candidate.set_description(
        absl::StrCat("engine ", i + 1, " tile=128x128 stages=3 cluster=2x1x1"));
    if (i + 1 == kept) candidate.set_heuristic_rank(0);
  }
  result.mutable_coverage()->set_found(3000);
  result.mutable_coverage()->set_measured(3000);
  result.mutable_coverage()->set_budget_s(60);
  result.set_revision(1);
  result.set_id(NewResultId());
  result.set_tuned_at_unix_s(absl::ToUnixSeconds(absl::Now()));
  result.set_tuned_by("nobody");
  return record;
}

}  // namespace autotune
