// Kernels that round in their own ways, and must pass; and some that cheat, and must not.
#include <array>
#include <bit>
#include <complex>
#include <map>
#include <numbers>
#include <vector>

#include "autotune/verify/host_device.h"
#include "autotune/verify/verifier.h"
#include "tests/support/naive.h"
#include "tests/support/testing.h"

namespace autotune::verify {
namespace {

std::string Verdict(const Problem& problem, const std::string& notes,
                    const std::function<void(const Buffers&)>& kernel) {
  HostDevice device(1 << 30, 1e7, /*lanes=*/9973);
  const auto verdict = Must(Must(Verifier::Create(problem, device))
                                ->Check(Proto<v1::Candidate>(notes), [&](const Buffers& b) {
                                  kernel(b);
                                  return absl::OkStatus();
                                }));
  return verdict ? verdict->reason() : "";
}

double RoundTo(Scalar type, double value) {
  std::array<double, 2> cell{};
  Store(cell.data(), 0, type, {value});
  return Load(cell.data(), 0, type).re;
}

double ToTf32(double value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & ~0x1fffU);
}
double ToF32(double value) { return static_cast<float>(value); }

TEST(HonestKernels, Tf32PassesOnlyWhereItIsAllowed) {
  const auto verdict = [](const std::string& fields) {
    const Problem problem = ProblemOf("m=16 n=16 k=512 " + fields);
    return Verdict(problem, "", [&](const Buffers& b) {
      NaiveMatmul(problem.matmul(), b, {.round_input = ToTf32, .round_sum = ToF32});
    });
  };
  EXPECT_EQ(verdict("tf32=1"), "");
  EXPECT_THAT(verdict(""), HasSubstr("wrong"));
}

TEST(HonestKernels, ALongF32SumPasses) {
  const Problem problem = ProblemOf("m=8 n=8 k=100000");
  EXPECT_EQ(
      Verdict(problem, "",
              [&](const Buffers& b) { NaiveMatmul(problem.matmul(), b, {.round_sum = ToF32}); }),
      "");
}

TEST(HonestKernels, ReversedAndVectorisedConvolutionsPass) {
  for (const char* form : {"reversed=1 dilation_h=2 stride_w=2 pad_h_high=0",
                           "groups=2 layout=nchw filter_layout=hwio", "dtype=s8 vector_width=4",
                           "dtype=s8 vector_width=32", "dtype=f8e4m3 output_dtype=bf16"}) {
    const Problem problem = ProblemOf(std::string("n=2 c=64 k=32 h=7 w=6 r=3 s=2 pad=1 ") + form);
    EXPECT_EQ(
        Verdict(problem, "", [&](const Buffers& b) { NaiveConvolution(problem.convolution(), b); }),
        "")
        << form;
  }
}

TEST(HonestKernels, AKernelThatIgnoresReversalFails) {
  const std::string fields = "n=1 c=4 k=4 h=7 w=6 r=3 s=2 ";
  EXPECT_NE(
      Verdict(ProblemOf(fields + "reversed=1"), "",
              [&](const Buffers& b) { NaiveConvolution(ProblemOf(fields).convolution(), b); }),
      "");
}

TEST(HonestKernels, NoActivationPassesAsAnother) {
  const std::map<std::string, double (*)(double)> functions = {
      {"relu", [](double x) { return std::max(x, 0.0); }},
      {"relu6", [](double x) { return std::clamp(x, 0.0, 6.0); }},
      {"elu", [](double x) { return x > 0 ? x : std::exp(x) - 1; }},
      {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"tanh", [](double x) { return std::tanh(x); }}};
  for (const auto& [asked, unused] : functions) {
    const Problem problem = ProblemOf("n=1 c=16 k=8 h=6 w=6 r=3 s=3 activation=" + asked);
    for (const auto& [applied, function] : functions) {
      const auto kernel = [&](const Buffers& b) {
        NaiveConvolution(problem.convolution(), b);
        auto* out = static_cast<float*>(b.tensors[kOut]);
        for (int i = 0; i < 128; ++i) {
          out[i] =
              static_cast<float>(function(out[i] + static_cast<float*>(b.tensors[kBias])[i % 8]));
        }
      };
      EXPECT_EQ(Verdict(problem, "", kernel).empty(), asked == applied)
          << applied << " as " << asked;
    }
  }
}

// Both kernels below take one 6x6 image of kChannels, and kFilters 3x3 filters, channels first.
constexpr int kChannels = 128;
constexpr int kFilters = 16;
using Matrix = std::vector<std::vector<double>>;

Problem Tile(const std::string& type) {
  return ProblemOf("n=1 c=128 k=16 h=6 w=6 r=3 s=3 layout=nchw dtype=" + type);
}

Matrix Plane(const void* data, Scalar type, int index, int size) {
  Matrix plane(size, std::vector<double>(size));
  for (int i = 0; i < size * size; ++i)
    plane[i / size][i % size] = Load(data, index * size * size + i, type).re;
  return plane;
}

// t x t', rounded to `type`.
Matrix Sandwich(const Matrix& t, const Matrix& x, Scalar type) {
  Matrix result(t.size(), std::vector<double>(t.size()));
  for (size_t i = 0; i < t.size() * t.size(); ++i) {
    double sum = 0;
    for (size_t j = 0; j < x.size() * x.size(); ++j) {
      sum += t[i / t.size()][j / x.size()] * x[j / x.size()][j % x.size()] *
             t[i % t.size()][j % x.size()];
    }
    result[i / t.size()][i % t.size()] = RoundTo(type, sum);
  }
  return result;
}

// F(4x4, 3x3), with every transformed tensor held in the data's type.
void Winograd(const Buffers& buffers, Scalar type, int channels) {
  const Matrix bt = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
                     {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
  const Matrix g = {{1. / 4, 0, 0},
                    {-1. / 6, -1. / 6, -1. / 6},
                    {-1. / 6, 1. / 6, -1. / 6},
                    {1. / 24, 1. / 12, 1. / 6},
                    {1. / 24, -1. / 12, 1. / 6},
                    {0, 0, 1}};
  const Matrix at = {
      {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};
  for (int k = 0; k < kFilters; ++k) {
    Matrix sum(6, std::vector<double>(6));
    for (int c = 0; c < channels; ++c) {
      const Matrix u = Sandwich(g, Plane(buffers.tensors[kRhs], type, k * kChannels + c, 3), type);
      const Matrix v = Sandwich(bt, Plane(buffers.tensors[kLhs], type, c, 6), type);
      for (int i = 0; i < 36; ++i)
        sum[i / 6][i % 6] = ToF32(sum[i / 6][i % 6] + u[i / 6][i % 6] * v[i / 6][i % 6]);
    }
    for (int i = 0; i < 36; ++i) sum[i / 6][i % 6] = RoundTo(type, sum[i / 6][i % 6]);
    const Matrix y = Sandwich(at, sum, type);
    for (int i = 0; i < 16; ++i) Store(buffers.tensors[kOut], k * 16 + i, type, {y[i / 4][i % 4]});
  }
}

TEST(HonestKernels, WinogradPassesUnlessItDropsAChannel) {
  for (const auto& [name, type] : {std::pair{"f32", Scalar::kF32}, {"f16", Scalar::kF16}}) {
    const auto verdict = [name, type](int channels) {
      return Verdict(Tile(name), "transform: true",
                     [&](const Buffers& b) { Winograd(b, type, channels); });
    };
    EXPECT_EQ(verdict(kChannels), "") << name;
    EXPECT_NE(verdict(kChannels - 1), "") << name;
  }
}

using Spectrum = std::array<std::complex<float>, 64>;

// An 8x8 Fourier transform in single precision.
Spectrum Fourier(Spectrum values, float sign) {
  for (int pass = 0; pass < 2; ++pass) {
    Spectrum next{};
    for (int i = 0; i < 512; ++i) {
      const auto turn = static_cast<float>(i / 8 % 8 * (i % 8) % 8);
      next[i / 8 % 8 * 8 + i / 64] += values[i / 64 * 8 + i % 8] *
                                      std::polar(1.0F, sign * std::numbers::pi_v<float> * turn / 4);
    }
    values = next;
  }
  return values;
}

TEST(HonestKernels, FftPasses) {
  const auto spectrum = [](const void* data, int index, int size) {
    const Matrix plane = Plane(data, Scalar::kF32, index, size);
    Spectrum padded{};
    for (int i = 0; i < size * size; ++i)
      padded[i / size * 8 + i % size] = static_cast<float>(plane[i / size][i % size]);
    return Fourier(padded, -1);
  };
  const auto fft = [&](const Buffers& buffers) {
    for (int k = 0; k < kFilters; ++k) {
      Spectrum sum{};
      for (int c = 0; c < kChannels; ++c) {
        const Spectrum x = spectrum(buffers.tensors[kLhs], c, 6);
        const Spectrum w = spectrum(buffers.tensors[kRhs], k * kChannels + c, 3);
        for (int i = 0; i < 64; ++i) sum[i] += x[i] * std::conj(w[i]);
      }
      const Spectrum y = Fourier(sum, 1);
      for (int i = 0; i < 16; ++i)
        Store(buffers.tensors[kOut], k * 16 + i, Scalar::kF32, {y[i / 4 * 8 + i % 4].real() / 64});
    }
  };
  EXPECT_EQ(Verdict(Tile("f32"), "transform: true", fft), "");
}

}  // namespace
}  // namespace autotune::verify
