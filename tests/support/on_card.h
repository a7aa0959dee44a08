#ifndef AUTOTUNE_TESTS_SUPPORT_ON_CARD_H_
#define AUTOTUNE_TESTS_SUPPORT_ON_CARD_H_

#include <cuda_runtime_api.h>

#include <vector>

namespace autotune {

// Some floats in the memory of the rehearsal card.
class OnCard {
 public:
  explicit OnCard(const std::vector<float>& values) : size_(values.size()) {
    cudaMalloc(&data_, size_ * sizeof(float));
    cudaMemcpyAsync(data_, values.data(), size_ * sizeof(float), cudaMemcpyHostToDevice, nullptr);
  }
  OnCard(const OnCard&) = delete;
  OnCard& operator=(const OnCard&) = delete;
  ~OnCard() { cudaFree(data_); }

  void* data() const { return data_; }

  std::vector<float> Read() const {
    std::vector<float> values(size_);
    cudaMemcpyAsync(values.data(), data_, size_ * sizeof(float), cudaMemcpyDeviceToHost, nullptr);
    cudaStreamSynchronize(nullptr);
    return values;
  }

 private:
  size_t size_;
  void* data_ = nullptr;
};

}  // namespace autotune

#endif  // AUTOTUNE_TESTS_SUPPORT_ON_CARD_H_
