// Reads and writes tensor elements of any type as doubles, on the host and on a GPU. It needs no
// CUDA header, so the checker builds without CUDA and shares no conversion with the libraries.
#ifndef AUTOTUNE_VERIFY_SCALAR_H_
#define AUTOTUNE_VERIFY_SCALAR_H_

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define AUTOTUNE_HD __host__ __device__
#else
#define AUTOTUNE_HD
#endif

namespace autotune::verify {

// kBit is ReLU's mask: eight elements to a byte, lowest bit first.
enum class Scalar : uint8_t { kF16, kBf16, kF32, kF64, kS8, kS32, kE4m3, kE5m2, kC64, kC128, kBit };

struct Value {
  double re = 0;
  double im = 0;
};

struct Format {
  int bits;
  // These two widths are of one real part. Both are 0 for an integer.
  int exponent_bits;
  int fraction_bits;
  double largest;
};

AUTOTUNE_HD constexpr Format FormatOf(Scalar type) {
  switch (type) {
    case Scalar::kF16:
      return {16, 5, 10, 65504};
    case Scalar::kBf16:
      return {16, 8, 7, 0x1.fep127};
    case Scalar::kF32:
      return {32, 8, 23, 0x1.fffffep127};
    case Scalar::kF64:
      return {64, 11, 52, 0x1.fffffffffffffp1023};
    case Scalar::kS8:
      return {8, 0, 0, 127};
    case Scalar::kS32:
      return {32, 0, 0, 2147483647};
    case Scalar::kE4m3:
      return {8, 4, 3, 448};
    case Scalar::kE5m2:
      return {8, 5, 2, 57344};
    case Scalar::kC64:
      return {64, 8, 23, 0x1.fffffep127};
    case Scalar::kC128:
      return {128, 11, 52, 0x1.fffffffffffffp1023};
    case Scalar::kBit:
      break;
  }
  return {1, 0, 0, 1};
}

AUTOTUNE_HD constexpr bool IsInteger(Scalar type) { return FormatOf(type).exponent_bits == 0; }

AUTOTUNE_HD constexpr double Lowest(Scalar type) {
  return -FormatOf(type).largest - (IsInteger(type) ? 1 : 0);
}

// Returns the largest relative error of rounding to a floating-point type.
AUTOTUNE_HD constexpr double Roundoff(Scalar type) {
  return 0.5 / static_cast<double>(uint64_t{1} << FormatOf(type).fraction_bits);
}

template <typename To, typename From>
AUTOTUNE_HD To BitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// Returns 2^exponent, which must be a normal double.
AUTOTUNE_HD inline double PowerOfTwo(int exponent) {
  return BitCast<double>(static_cast<uint64_t>(1023 + exponent) << 52);
}

AUTOTUNE_HD constexpr int ExponentBias(const Format& format) {
  return (1 << (format.exponent_bits - 1)) - 1;
}

// A narrow float's bits, moved to the top of a double's fraction, are its value times a power of
// two, subnormals included.
AUTOTUNE_HD inline double DecodeNarrow(uint64_t bits, Scalar type) {
  const Format format = FormatOf(type);
  const uint64_t sign = uint64_t{1} << (format.bits - 1);
  double value = BitCast<double>((bits & (sign - 1)) << (52 - format.fraction_bits)) *
                 PowerOfTwo(1023 - ExponentBias(format));
  if (value > format.largest) {
    const bool infinite = type != Scalar::kE4m3 && bits % (1U << format.fraction_bits) == 0;
    value = infinite ? INFINITY : NAN;
  }
  return (bits & sign) != 0 ? -value : value;
}

// Rounds to nearest, ties to even, and saturates.
AUTOTUNE_HD inline uint64_t EncodeNarrow(double value, Scalar type) {
  const Format format = FormatOf(type);
  const uint64_t sign = uint64_t{1} << (format.bits - 1);
  if (std::isnan(value)) return sign - 1;
  const int shift = 52 - format.fraction_bits;
  const auto wide = BitCast<uint64_t>(fmin(fabs(value), format.largest) *
                                      PowerOfTwo(ExponentBias(format) - 1023));
  const uint64_t rounded = wide + (uint64_t{1} << (shift - 1)) - 1 + ((wide >> shift) & 1);
  return (rounded >> shift) | (value < 0 ? sign : 0);
}

AUTOTUNE_HD inline Value Load(const void* data, int64_t index, Scalar type) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  const auto* floats = static_cast<const float*>(data);
  const auto* doubles = static_cast<const double*>(data);
  switch (type) {
    case Scalar::kF16:
    case Scalar::kBf16:
      return {DecodeNarrow(static_cast<const uint16_t*>(data)[index], type)};
    case Scalar::kE4m3:
    case Scalar::kE5m2:
      return {DecodeNarrow(bytes[index], type)};
    case Scalar::kF32:
      return {floats[index]};
    case Scalar::kF64:
      return {doubles[index]};
    case Scalar::kS8:
      return {static_cast<double>(static_cast<const int8_t*>(data)[index])};
    case Scalar::kS32:
      return {static_cast<double>(static_cast<const int32_t*>(data)[index])};
    case Scalar::kC64:
      return {floats[2 * index], floats[2 * index + 1]};
    case Scalar::kC128:
      return {doubles[2 * index], doubles[2 * index + 1]};
    case Scalar::kBit:
      break;
  }
  return {static_cast<double>((bytes[index / 8] >> (index % 8)) & 1)};
}

// Stores to bits of one byte must not run concurrently.
AUTOTUNE_HD inline void Store(void* data, int64_t index, Scalar type, Value value) {
  auto* bytes = static_cast<uint8_t*>(data);
  auto* floats = static_cast<float*>(data);
  auto* doubles = static_cast<double*>(data);
  const auto integer = [&] {
    return static_cast<int32_t>(rint(fmax(Lowest(type), fmin(value.re, FormatOf(type).largest))));
  };
  switch (type) {
    case Scalar::kF16:
    case Scalar::kBf16:
      static_cast<uint16_t*>(data)[index] = static_cast<uint16_t>(EncodeNarrow(value.re, type));
      break;
    case Scalar::kE4m3:
    case Scalar::kE5m2:
      bytes[index] = static_cast<uint8_t>(EncodeNarrow(value.re, type));
      break;
    case Scalar::kF32:
      floats[index] = static_cast<float>(value.re);
      break;
    case Scalar::kF64:
      doubles[index] = value.re;
      break;
    case Scalar::kS8:
      bytes[index] = static_cast<uint8_t>(integer());
      break;
    case Scalar::kS32:
      static_cast<int32_t*>(data)[index] = integer();
      break;
    case Scalar::kC64:
      floats[2 * index] = static_cast<float>(value.re);
      floats[2 * index + 1] = static_cast<float>(value.im);
      break;
    case Scalar::kC128:
      doubles[2 * index] = value.re;
      doubles[2 * index + 1] = value.im;
      break;
    case Scalar::kBit:
      bytes[index / 8] &= ~(1U << (index % 8));
      bytes[index / 8] |= (value.re != 0 ? 1U : 0U) << (index % 8);
      break;
  }
}

}  // namespace autotune::verify

#endif  // AUTOTUNE_VERIFY_SCALAR_H_
