// Problem -> descriptors -> the real library's log -> the log reader.

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "autotune/cublaslt/descriptors.h"
#include "autotune/operations/matmul/matmul.h"
#include "client/formats/reader.h"
#include "tests/support/testing.h"

namespace autotune::cublaslt {
namespace {

// Some are not valid. A heuristic query has no beta, so none accumulates.
v1::Problem RandomMatmul(std::mt19937& random) {
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  v1::Problem problem;
  v1::Matmul& matmul = *problem.mutable_matmul();
  matmul.set_m(16 * (1 + below(20)));
  matmul.set_n(16 * (1 + below(20)));
  matmul.set_k(16 * (1 + below(20)));
  matmul.set_batch(below(2) == 0 ? 1 : 2 + below(5));
  matmul.mutable_a()->set_type(static_cast<v1::DataType>(1 + below(10)));
  if (below(4) == 0) matmul.mutable_d()->set_type(static_cast<v1::DataType>(1 + below(10)));
  if (below(4) == 0) matmul.set_bias_type(static_cast<v1::DataType>(1 + below(3)));
  for (v1::Matmul::Matrix* matrix : {matmul.mutable_a(), matmul.mutable_b(), matmul.mutable_d()}) {
    const bool input = matrix != matmul.mutable_d();
    matrix->set_order(static_cast<v1::Matmul::Order>(below(3) == 0));
    matrix->set_transpose(input && below(2) == 0);
    if (below(3) == 0) matrix->set_leading_dimension(320 + 16 * below(3));
    if (input && below(4) == 0) matrix->set_batch_stride(0);
    matrix->set_scaled(below(8) == 0);
  }
  if (below(2) == 0) matmul.set_epilogue(static_cast<v1::Matmul::Epilogue>(below(16)));
  matmul.set_allow_tf32(below(2) == 0);
  matmul.set_fast_accumulation(below(8) == 0);
  matmul.set_row_wise_scales(CUBLAS_VERSION >= 120900 && below(8) == 0);
  matmul.set_amax(below(8) == 0);
  matmul.set_device_scalars(below(8) == 0);
  matmul.set_alignment_bytes(16 << below(5));
  return problem;
}

void Query(const Problem& problem) {
  Descriptors descriptors = Must(Descriptors::Create(problem.matmul()));
  Must(descriptors.BindPlaceholders());
  const Preference preference = Must(descriptors.MakePreference(4096, CUBLASLT_SEARCH_BEST_FIT));
  cublasLtMatmulHeuristicResult_t result{};
  int count = 0;
  cublasLtMatmulAlgoGetHeuristic(nullptr, descriptors.operation(), descriptors.a(), descriptors.b(),
                                 descriptors.c(), descriptors.d(), preference.get(), 1, &result,
                                 &count);
}

TEST(LtLog, RandomMatmulsKeepTheirKeys) {
  const TempFolder folder;
  FILE* log = std::fopen((folder / "log").c_str(), "w");
  cublasLtLoggerSetFile(log);
  cublasLtLoggerSetLevel(5);
  std::mt19937 random(2026);
  std::vector<std::string> keys;
  while (keys.size() < 1000) {
    const absl::StatusOr<Problem> problem = Problem::Create(RandomMatmul(random));
    if (!problem.ok()) continue;
    Query(*problem);
    keys.push_back(problem->key());
  }
  cublasLtLoggerSetLevel(0);
  cublasLtLoggerSetFile(stderr);
  std::fclose(log);

  size_t read = 0;
  Must(ReadProblemFiles({folder / "log"}, {}, [&](const Input& input) {
    EXPECT_EQ(input.problem.ok() ? input.problem->key() : input.problem.status().ToString(),
              keys.at(read++));
    return HasFailure() ? absl::AbortedError("one is enough") : absl::OkStatus();
  }));
  EXPECT_EQ(read, keys.size());
}

}  // namespace
}  // namespace autotune::cublaslt
