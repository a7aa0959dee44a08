#include "autotune/verify/tolerance.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace autotune::verify {
namespace {

// Past this many terms, f32's own rounding would hide both TF32 and a dropped term.
constexpr int64_t kMostFineTerms = 1 << 17;
constexpr int64_t kMostTableEntries = 1 << 24;
// No allowance for rounding grows past this share of a typical sum.
constexpr double kWidestShare = 0.125;

bool IsWide(Scalar type) { return FormatOf(type).fraction_bits >= 23; }

// The periods are primes, so that no tile size is a multiple of the period.
int64_t NextShorterPeriod(int64_t period) {
  constexpr std::array<int64_t, 12> kPeriods = {4093, 2039, 1021, 509, 251, 127,
                                                61,   31,   13,   7,   5,   3};
  const auto* next = std::ranges::find_if(kPeriods, [&](int64_t p) { return p < period; });
  return next == kPeriods.end() ? period : *next;
}

// Returns the coarsest rounding that a kernel may apply to a value that it holds in `type`. Nothing
// is held in fp8 or an integer on the way to the output.
double HeldRoundoff(Scalar type) {
  if (IsInteger(type)) return Roundoff(Scalar::kF32);
  return std::min(Roundoff(type), Roundoff(Scalar::kBf16));
}

}  // namespace

CheckPlan PlanCheck(const Contraction& contraction, double reference_terms) {
  const Scalar input = contraction.ViewOf(kRhs).type;
  const auto terms = static_cast<double>(contraction.Terms());
  CheckPlan plan{.pattern = Pattern::kSigns, .rhs_unit = 1};
  if (IsWide(input) && !contraction.allow_tf32 && contraction.Terms() <= kMostFineTerms) {
    plan.pattern = Pattern::kFine;
  }
  const Activation activation = contraction.epilogue.activation;
  // Only sums past 6 tell ReLU from ReLU6.
  const int wanted = activation == Activation::kRelu || activation == Activation::kRelu6 ? 3 : 0;
  const double typical = std::sqrt(terms) * std::fabs(contraction.epilogue.scale);
  const double exponent = wanted - std::round(std::log2(typical));
  if (!IsInteger(input)) {
    const double smallest = FormatOf(input).bits == 8 ? -6 : -12;  // Normal numbers only.
    plan.rhs_unit = std::exp2(std::clamp(exponent, smallest, 4.0 + wanted));
  } else if (wanted > 0) {
    plan.rhs_unit = std::exp2(std::clamp(exponent, 0.0, 6.0));
  }

  Index& sizes = plan.table_sizes = contraction.ViewOf(kOut).sizes;
  while (static_cast<double>(Count(sizes)) * terms > reference_terms ||
         Count(sizes) > kMostTableEntries) {
    int64_t& longer = sizes[1] > sizes[2] ? sizes[1] : sizes[2];
    if (NextShorterPeriod(longer) == longer) break;
    longer = NextShorterPeriod(longer);
  }
  plan.rounds = static_cast<int>(std::clamp<int64_t>(64 / Count(sizes), 1, 16));
  return plan;
}

Tolerance ToleranceFor(const Contraction& contraction, const CheckPlan& plan,
                       const v1::Candidate& candidate) {
  const Scalar input = contraction.ViewOf(kRhs).type;
  const Scalar output = contraction.ViewOf(kOut).type;
  const Epilogue& epilogue = contraction.epilogue;
  const double root_terms = std::sqrt(static_cast<double>(contraction.Terms()));
  const bool fine = plan.pattern == Pattern::kFine;

  // Each allowance is a share of a typical sum. Sums of signs are exact, and need none.
  double share = fine ? 16 * Roundoff(contraction.compute) * root_terms : 0;
  if (candidate.reduced_precision() || contraction.compute == Scalar::kF16) {
    const double roundoff = std::max(HeldRoundoff(input), HeldRoundoff(output));
    const bool partial_sums_exact = !fine && 8 * root_terms * roundoff <= 1;
    if (!partial_sums_exact) share += 16 * roundoff;
  }
  if (candidate.transform()) {
    share += 4 * std::sqrt(contraction.allow_tf32 ? Roundoff(Scalar::kF16) : HeldRoundoff(input));
  }
  const double typical_sum =
      root_terms * (fine ? 2.5 : 1) * plan.rhs_unit * std::fabs(epilogue.scale);
  const View aux_input = contraction.ViewOf(kAuxInput);
  const bool approximated = epilogue.activation >= Activation::kElu ||
                            (contraction.tensors[kAuxInput] && aux_input.type != Scalar::kBit);
  const double steepest = std::max(1.2, std::fabs(epilogue.slope));
  return {
      .absolute = steepest * std::min(share, kWidestShare) * typical_sum,
      .relative = steepest * HeldRoundoff(output) * (IsWide(output) || IsInteger(output) ? 4 : 1),
      .activation = approximated ? 1e-3 : 0};
}

}  // namespace autotune::verify
