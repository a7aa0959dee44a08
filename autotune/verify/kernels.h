// The fill, reference and compare kernels: one source for the host and the GPU.
//
// A kernel is a plain struct. Each of `lanes` threads calls it with its own lane, and takes every
// lanes-th element.
#ifndef AUTOTUNE_VERIFY_KERNELS_H_
#define AUTOTUNE_VERIFY_KERNELS_H_

#include <array>
#include <cstdint>
#include <numbers>
#include <variant>

#include "autotune/verify/scalar.h"
#include "autotune/verify/view.h"

namespace autotune::verify {

// Findings holds what a kernel found. It lives in device memory, zeroed beforehand.
struct Findings {
  // NOLINTNEXTLINE(google-runtime-int): the type that CUDA's atomicAdd takes.
  using Counter = unsigned long long;
  Counter count;
  // If the count is of faults, these fields describe one of them.
  int64_t where;
  double expected;
  double actual;
  double tolerance;

  // Adds to the count, and returns its previous value.
  AUTOTUNE_HD Counter Add(Counter amount) {
#ifdef __CUDA_ARCH__
    return atomicAdd(&count, amount);
#else
    count += amount;
    return count - amount;
#endif
  }
};

// Hashes with SplitMix64's finaliser.
AUTOTUNE_HD inline uint64_t Hash(uint64_t seed, uint64_t value) {
  uint64_t x = seed + (value + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Slice i of an operand repeats slice i % period, times a random sign. Every output is then plus
// or minus one of period x period sums, so a small table is the reference for a huge result.
struct Fold {
  uint64_t seed = 0;
  int64_t period = INT64_MAX;

  AUTOTUNE_HD double Sign(int64_t i) const {
    return i < period || (Hash(~seed, i) & 1) == 0 ? 1 : -1;
  }
};

// Writes timing data. Every bit is random, since a GPU runs faster on data that toggles fewer.
struct FillNoise {
  void* data;
  Scalar type;
  int64_t elements;
  uint64_t seed;

  AUTOTUNE_HD void operator()(int64_t lane, int64_t lanes) const {
    const double scale = (IsInteger(type) ? 127 : 1) * 0x1p-31;
    for (int64_t i = lane; i < elements; i += lanes) {
      const uint64_t bits = Hash(seed, i);
      Store(data, i, type,
            {static_cast<int32_t>(bits) * scale, static_cast<int32_t>(bits >> 32) * scale});
    }
  }
};

enum class Pattern : uint8_t {
  kConstant,
  // +-unit: sums are exact in any order.
  kSigns,
  // +-unit * [1, 2): still no term is small, and rounding the inputs to TF32 shows.
  kFine,
  // 1, 1/2, 1/4 or 1/8 of the unit: a scale that rounds nothing.
  kFractions,
};

// Writes the data for the check.
struct FillPattern {
  View view;
  Pattern pattern;
  double unit;
  Fold fold;

  AUTOTUNE_HD double Draw(uint32_t bits) const {
    if (pattern == Pattern::kConstant) return unit;
    if (pattern == Pattern::kFractions) return unit / (1 << bits % 4);
    const double size = pattern == Pattern::kFine ? 1 + (bits >> 9) * 0x1p-23 : 1;
    return (bits & 1) == 0 ? size * unit : -size * unit;
  }

  AUTOTUNE_HD void operator()(int64_t lane, int64_t lanes) const {
    const int64_t count = Count(view.sizes);
    for (int64_t flat = lane; flat < count; flat += lanes) {
      Index index = Unflatten(flat, view.sizes);
      const int64_t offset = view.Offset(index);
      const double sign = fold.Sign(index[1]);
      if (index[1] >= fold.period) index[1] %= fold.period;
      const uint64_t bits = Hash(fold.seed, Flatten(index, view.sizes));
      Store(view.data, offset, view.type,
            {sign * Draw(static_cast<uint32_t>(bits)), sign * Draw(bits >> 32)});
    }
  }
};

// Adds the sums, term by term in double precision, to every index of `table`.
struct Reference {
  View lhs;
  View rhs;
  std::array<Window, 3> windows;
  View table;

  // Sets the spatial part of `at` to position(p, q).
  AUTOTUNE_HD bool Locate(const Index& p, const Index& q, Index& at) const {
    for (int axis = kFirstSpatial; axis < kAxes; ++axis) {
      const Window& window = windows[axis - kFirstSpatial];
      int64_t position = p[axis] * window.per_p + q[axis] * window.per_q + window.offset;
      if (window.divisor > 1) {
        if (position % window.divisor != 0) return false;
        position /= window.divisor;
      }
      if (position < 0 || position >= lhs.sizes[axis]) return false;
      at[axis] = position;
    }
    return true;
  }

  // Sums the terms [begin, end) of one output, counted with r varying fastest.
  AUTOTUNE_HD Value Sum(const Index& out, int64_t begin, int64_t end) const {
    Value sum;
    Index left = {out[0], out[1]};
    const int64_t depth = rhs.sizes[2];
    Index taps = rhs.sizes;
    taps[1] = taps[2] = 1;
    for (int64_t first = begin / depth * depth; first < end; first += depth) {
      Index right = Unflatten(first / depth, taps);
      right[0] = out[0];
      right[1] = out[2];
      if (!Locate(out, right, left)) continue;
      for (int64_t r = begin > first ? begin - first : 0; r < depth && first + r < end; ++r) {
        left[2] = right[2] = r;
        const Value a = lhs.At(left);
        const Value b = rhs.At(right);
        sum.re += a.re * b.re - a.im * b.im;
        sum.im += a.re * b.im + a.im * b.re;
      }
    }
    return sum;
  }

  AUTOTUNE_HD static void Add(double* total, double amount) {
#ifdef __CUDA_ARCH__
    atomicAdd(total, amount);
#else
    *total += amount;
#endif
  }

  // With more lanes than sums, each sum is shared out: one GPU thread would take minutes over the
  // millions of terms in a filter gradient.
  AUTOTUNE_HD void operator()(int64_t lane, int64_t lanes) const {
    const int64_t count = Count(table.sizes);
    const int64_t parts = lanes > count ? lanes / count : 1;
    const int64_t terms = Count(rhs.sizes) / rhs.sizes[0] / rhs.sizes[1];
    const int64_t share = (terms + parts - 1) / parts;
    const int64_t width = table.type == Scalar::kC128 ? 2 : 1;
    for (int64_t item = lane; item < count * parts; item += lanes) {
      const int64_t begin = item / count * share;
      if (begin >= terms) break;
      const Index index = Unflatten(item % count, table.sizes);
      const Value sum = Sum(index, begin, begin + share < terms ? begin + share : terms);
      double* entry = static_cast<double*>(table.data) + width * table.Offset(index);
      Add(entry, sum.re);
      if (width == 2) Add(entry + 1, sum.im);
    }
  }
};

AUTOTUNE_HD inline double Activate(const Epilogue& epilogue, double x) {
  switch (epilogue.activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return fmax(x, 0.0);
    case Activation::kRelu6:
      return fmin(fmax(x, 0.0), 6.0);
    case Activation::kLeakyRelu:
      return x > 0 ? x : epilogue.slope * x;
    case Activation::kElu:
      return x > 0 ? x : expm1(x);
    case Activation::kSigmoid:
      return 1 / (1 + exp(-x));
    case Activation::kTanh:
      return tanh(x);
    case Activation::kGelu:
      return x / 2 * (1 + erf(x / std::numbers::sqrt2));
    case Activation::kGeluTanh:
      return x / 2 *
             (1 +
              tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x)));
  }
  return x;
}

// Returns the activation's slope at what the forward pass kept: a bit for ReLU, or GELU's input.
AUTOTUNE_HD inline double Slope(Scalar type, double kept) {
  if (type == Scalar::kBit) return kept;
  constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const double t = tanh(kScale * (kept + 0.044715 * kept * kept * kept));
  return (1 + t) / 2 + kept / 2 * (1 - t * t) * kScale * (1 + 3 * 0.044715 * kept * kept);
}

// Tolerance bounds how far a correct result may lie from the reference, before its last rounding.
struct Tolerance {
  // This much error is allowed in the scaled sum.
  double absolute = 0;
  // This is a share of the magnitudes that the epilogue adds up.
  double relative = 0;
  // This is a share of 1 + |x|, for an activation that libraries approximate.
  double activation = 0;
};

// Compares every output with the reference. A view without data is not part of the problem.
struct Compare {
  View out;
  View side;
  View bias;
  View row_scales;
  View column_scales;
  View aux_input;
  View table;
  Fold lhs_fold;
  Fold rhs_fold;
  Epilogue epilogue;
  Tolerance tolerance;
  // Each output is overwritten with this byte once read, so that a scan can then find a stray write
  // between the outputs. A negative value leaves the outputs alone.
  int erase_with;
  Findings* findings;

  AUTOTUNE_HD void Judge(int64_t flat, double expected, double actual, double slack) const {
    const Format format = FormatOf(out.type);
    if (out.type == Scalar::kBit) {
      // Whether ReLU lets zero through is the library's choice.
      if (fabs(expected) <= slack) return;
      expected = expected > 0 ? 1 : 0;
      slack = 0;
    } else {
      // Saturating and overflowing to infinity are both honest.
      expected = fmax(Lowest(out.type), fmin(expected, format.largest));
      if (std::isinf(actual)) actual = copysign(format.largest, actual);
      slack += IsInteger(out.type) ? 0.5
                                   : Roundoff(out.type) *
                                         fmax(fabs(expected), PowerOfTwo(1 - ExponentBias(format)));
    }
    if (fabs(actual - expected) <= slack) return;
    if (findings->Add(1) == 0) {
      findings->where = flat;
      findings->expected = expected;
      findings->actual = actual;
      findings->tolerance = slack;
    }
  }

  AUTOTUNE_HD void Check(int64_t flat, const Index& index) const {
    Index folded = index;
    folded[1] %= lhs_fold.period;
    folded[2] %= rhs_fold.period;
    double scale = epilogue.scale * lhs_fold.Sign(index[1]) * rhs_fold.Sign(index[2]);
    if (row_scales.data != nullptr) scale *= row_scales.At(index).re * column_scales.At(index).re;
    const Value sum = table.At(folded);
    const Value z = side.data != nullptr ? side.At(index) : Value{};
    const double b = bias.data != nullptr ? bias.At(index).re : 0;
    const double x = scale * sum.re + epilogue.side_scale * z.re + b;
    const double size = fabs(scale) * (fabs(sum.re) + fabs(sum.im)) +
                        fabs(epilogue.side_scale) * (fabs(z.re) + fabs(z.im)) + fabs(b);
    const double slack =
        tolerance.absolute + tolerance.relative * size + tolerance.activation * (1 + fabs(x));
    const Value actual = out.At(index);
    const double slope =
        aux_input.data != nullptr ? Slope(aux_input.type, aux_input.At(index).re) : 1;
    Judge(flat, slope * Activate(epilogue, x), actual.re, slack);
    if (table.type == Scalar::kC128) {
      Judge(flat, scale * sum.im + epilogue.side_scale * z.im, actual.im, slack);
    }
  }

  AUTOTUNE_HD void operator()(int64_t lane, int64_t lanes) const {
    const int64_t count = Count(out.sizes);
    const int bytes = FormatOf(out.type).bits / 8;
    for (int64_t flat = lane; flat < count; flat += lanes) {
      const Index index = Unflatten(flat, out.sizes);
      Check(flat, index);
      if (erase_with >= 0) {
        memset(static_cast<uint8_t*>(out.data) + out.Offset(index) * bytes, erase_with, bytes);
      }
    }
  }
};

// Compares a bias gradient with the sums of `terms` along its axis 2.
struct CompareSums {
  View sums;
  View terms;
  // The tolerance is a share of the sum's magnitude plus the terms' norm.
  double tolerance;
  Findings* findings;

  AUTOTUNE_HD void operator()(int64_t lane, int64_t lanes) const {
    for (int64_t i = lane; i < sums.sizes[1]; i += lanes) {
      double sum = 0;
      double squares = 0;
      for (int64_t r = 0; r < terms.sizes[2]; ++r) {
        const double term = terms.At({0, i, r}).re;
        sum += term;
        squares += term * term;
      }
      const double slack = tolerance * (fabs(sum) + sqrt(squares));
      const double actual = sums.At({0, i}).re;
      if (fabs(actual - sum) <= slack || findings->Add(1) != 0) continue;
      findings->where = i;
      findings->expected = sum;
      findings->actual = actual;
      findings->tolerance = slack;
    }
  }
};

// Counts the values whose magnitude reaches `share` of *amax, or passes it if `share` is above 1.
struct CountLarge {
  View values;
  const float* amax;
  double share;
  Findings* findings;

  AUTOTUNE_HD void operator()(int64_t lane, int64_t lanes) const {
    const double largest = FormatOf(values.type).largest;
    // A value that has saturated stands for any larger one.
    const double least = share < 1 && share * *amax > largest ? largest : share * *amax;
    const int64_t count = Count(values.sizes);
    for (int64_t flat = lane; flat < count; flat += lanes) {
      const double size = fabs(values.At(Unflatten(flat, values.sizes)).re);
      if (share < 1 ? size >= least : size > least) findings->Add(1);
    }
  }
};

// Counts the bytes that differ from `expected`.
struct Scan {
  const uint8_t* data;
  int64_t bytes;
  uint8_t expected;
  Findings* findings;

  AUTOTUNE_HD void operator()(int64_t lane, int64_t lanes) const {
    for (int64_t i = lane; i < bytes; i += lanes) {
      if (data[i] != expected && findings->Add(1) == 0) findings->where = i;
    }
  }
};

// Adds to the count a checksum that any one changed word changes.
struct Digest {
  const uint64_t* data;
  int64_t words;
  Findings* findings;

  AUTOTUNE_HD void operator()(int64_t lane, int64_t lanes) const {
    uint64_t sum = 0;
    for (int64_t i = lane; i < words; i += lanes) sum += Hash(data[i], i);
    if (sum != 0) findings->Add(sum);
  }
};

using Kernel =
    std::variant<FillNoise, FillPattern, Reference, Compare, CompareSums, CountLarge, Scan, Digest>;

}  // namespace autotune::verify

#endif  // AUTOTUNE_VERIFY_KERNELS_H_
