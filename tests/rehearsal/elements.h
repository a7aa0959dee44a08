// Tensor elements as doubles, through NVIDIA's own conversions and none of the project's.
#ifndef AUTOTUNE_TESTS_REHEARSAL_ELEMENTS_H_
#define AUTOTUNE_TESTS_REHEARSAL_ELEMENTS_H_

#include <library_types.h>

#include <cstdint>

namespace rehearsal {

bool IsComplex(cudaDataType_t type);
bool IsFp8(cudaDataType_t type);
// 0 for a type that the card does not have.
int64_t BytesOf(cudaDataType_t type);

// A complex number is two elements here: its real part, and then its imaginary part.
double Load(const void* data, int64_t index, cudaDataType_t type);
// Rounds to nearest. Integers and fp8 saturate.
void Store(void* data, int64_t index, cudaDataType_t type, double value);

double RoundTo(cudaDataType_t type, double value);
double RoundToTf32(double value);

// The inner loop of every sum.
double Dot(const double* a, const double* b, int64_t count);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_ELEMENTS_H_
