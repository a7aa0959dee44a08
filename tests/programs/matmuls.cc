// A CUDA program that knows nothing of autotuned. Each argument is one matmul, such as
// "gemm_ex,n=16,workspace=1048576", and it prints a hash of each result. The inputs are 1 and -1,
// so every right algorithm gives the same bits. The argument "wait" reads a line of standard input.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

void Check(int status, int line) {
  if (status == 0) return;
  std::fprintf(stderr, "status %d at line %d\n", status, line);
  std::_Exit(1);
}
#define CHECK(call) Check(static_cast<int>(call), __LINE__)

// D[m,n] = A'[m,k] x B[k,n], column-major, as a linear layer has it.
class Matmul {
 public:
  explicit Matmul(const std::string& text) {
    std::istringstream words(text);
    std::getline(words, api_, ',');
    for (std::string word; std::getline(words, word, ',');)
      settings_.at(word.substr(0, word.find('='))) = std::stoi(word.substr(word.find('=') + 1));
    type_ = api_ == "sgemm" ? CUDA_R_32F : Get("f16") != 0 ? CUDA_R_16F : CUDA_R_16BF;
    compute_ = Get("f16") != 0 ? CUBLAS_COMPUTE_16F : CUBLAS_COMPUTE_32F;
    CHECK(cudaSetDevice(Get("gpu")));
    CHECK(cudaStreamCreate(&stream_));
    CHECK(cublasCreate(&handle_));
    a_ = Signs(Get("m") * Get("k") * Get("batch"), 0);
    b_ = Signs(Get("k") * Get("n") * Get("batch"), Get("offset"));
    d_ = Signs(Get("m") * Get("n") * Get("batch"), 0);
    bias_ = Signs(Get("m"), 0);
    CHECK(cudaMalloc(&workspace_, Get("workspace")));
    alpha_ = Scalar(Get("alpha"), scalars_[0]);
    beta_ = Scalar(Get("beta"), scalars_[1]);
  }

  int Get(const char* name) const { return settings_.at(name); }

  // Threads share the default stream, since the stand-in for a GPU takes work on one at a time.
  void UseDefaultStream() { stream_ = nullptr; }

  // Returns the hash of D and the bias.
  size_t Run() {
    if (Get("capture") != 0) CHECK(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < Get("repeat"); ++i) api_.starts_with("lt") ? CallLt() : CallClassic();
    if (Get("capture") != 0) {
      cudaGraph_t graph = nullptr;
      cudaGraphExec_t executable = nullptr;
      CHECK(cudaStreamEndCapture(stream_, &graph));
      CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
      CHECK(cudaGraphLaunch(executable, stream_));
    }
    CHECK(cudaStreamSynchronize(stream_));
    return std::hash<std::string>()(Read(d_, Get("m") * Get("n") * Get("batch")) +
                                    Read(bias_, Get("m")));
  }

 private:
  size_t Bytes(int elements) const { return elements * size_t{type_ == CUDA_R_32F ? 4U : 2U}; }

  void* Signs(int count, int offset) {
    const uint32_t one = type_ == CUDA_R_32F ? 0x3f800000 : type_ == CUDA_R_16F ? 0x3c00 : 0x3f80;
    std::string host(Bytes(count), '\0');
    for (int i = 0; i < count; ++i) {
      const uint32_t bits = one | (random_() % 2) << (8 * Bytes(1) - 1);
      std::memcpy(&host[Bytes(i)], &bits, Bytes(1));
    }
    char* data = nullptr;
    CHECK(cudaMalloc(reinterpret_cast<void**>(&data), Bytes(count + offset)));
    CHECK(cudaMemcpy(data + Bytes(offset), host.data(), host.size(), cudaMemcpyHostToDevice));
    return data + Bytes(offset);
  }

  // `value` is 0 or 1.
  const void* Scalar(int value, uint32_t& host) const {
    host = value * (compute_ == CUBLAS_COMPUTE_16F ? 0x3c00 : 0x3f800000);
    if (Get("device_scalars") == 0) return &host;
    void* data = nullptr;
    CHECK(cudaMalloc(&data, sizeof(host)));
    CHECK(cudaMemcpy(data, &host, sizeof(host), cudaMemcpyHostToDevice));
    return data;
  }

  std::string Read(const void* data, int count) const {
    std::string host(Bytes(count), '\0');
    CHECK(cudaMemcpy(host.data(), data, host.size(), cudaMemcpyDeviceToHost));
    return host;
  }

  void CallClassic() {
    const int m = Get("m");
    const int n = Get("n");
    const int k = Get("k");
    CHECK(cublasSetStream(handle_, stream_));
    if (workspace_ != nullptr) CHECK(cublasSetWorkspace(handle_, workspace_, Get("workspace")));
    if (Get("set_stream_last") != 0) CHECK(cublasSetStream(handle_, stream_));
    CHECK(cublasSetMathMode(handle_, static_cast<cublasMath_t>(Get("math"))));
    CHECK(cublasSetSmCountTarget(handle_, Get("sms")));
    CHECK(cublasSetPointerMode(handle_, static_cast<cublasPointerMode_t>(Get("device_scalars"))));
    const auto algorithm = static_cast<cublasGemmAlgo_t>(Get("algorithm"));
    if (api_ == "sgemm") {
      CHECK(cublasSgemm(handle_, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k,
                        static_cast<const float*>(alpha_), static_cast<float*>(a_), k,
                        static_cast<float*>(b_), k, static_cast<const float*>(beta_),
                        static_cast<float*>(d_), m));
    } else if (Get("batch") > 1) {
      CHECK(cublasGemmStridedBatchedEx(handle_, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, alpha_, a_,
                                       type_, k, int64_t{m} * k, b_, type_, k, int64_t{k} * n,
                                       beta_, d_, type_, m, int64_t{m} * n, Get("batch"), compute_,
                                       algorithm));
    } else {
      using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                    int, const void*, const void*, cudaDataType, int, const void*,
                                    cudaDataType, int, const void*, void*, cudaDataType, int,
                                    cublasComputeType_t, cublasGemmAlgo_t);
      GemmEx* gemm = cublasGemmEx;
      if (api_ == "dlsym") gemm = reinterpret_cast<GemmEx*>(dlsym(RTLD_DEFAULT, "cublasGemmEx"));
      CHECK(gemm(handle_, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, alpha_, a_, type_, k, b_, type_, k,
                 beta_, d_, type_, m, compute_, algorithm));
    }
  }

  // With no suggestions, it passes a null algorithm.
  void CallLt() {
    cublasLtMatmulDescOpaque_t operation{};
    CHECK(cublasLtMatmulDescInit(&operation, compute_, Get("f16") != 0 ? CUDA_R_16F : CUDA_R_32F));
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): some attributes are pointers.
      CHECK(cublasLtMatmulDescSetAttribute(&operation, attribute, static_cast<void*>(&value),
                                           sizeof(value)));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, Get("epilogue"));
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias_);
    set(CUBLASLT_MATMUL_DESC_POINTER_MODE, Get("device_scalars"));
    cublasLtMatrixLayoutOpaque_t a{};
    cublasLtMatrixLayoutOpaque_t b{};
    cublasLtMatrixLayoutOpaque_t d{};
    CHECK(cublasLtMatrixLayoutInit(&a, type_, Get("k"), Get("m"), Get("k")));
    CHECK(cublasLtMatrixLayoutInit(&b, type_, Get("k"), Get("n"), Get("k")));
    CHECK(cublasLtMatrixLayoutInit(&d, type_, Get("m"), Get("n"), Get("m")));
    auto* const lt = reinterpret_cast<cublasLtHandle_t>(handle_);
    std::array<cublasLtMatmulHeuristicResult_t, 8> results{};
    if (Get("suggestions") > 0) {
      cublasLtMatmulPreferenceOpaque_t preference{};
      CHECK(cublasLtMatmulPreferenceInit(&preference));
      const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
        CHECK(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof(value)));
      };
      prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, int64_t{Get("workspace")});
      prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, Get("reductions"));
      int count = 0;
      CHECK(cublasLtMatmulAlgoGetHeuristic(lt, &operation, &a, &b, &d, &d, &preference,
                                           Get("suggestions"), results.data(), &count));
    }
    CHECK(cublasLtMatmul(lt, &operation, alpha_, a_, &a, b_, &b, beta_, d_, &d, d_, &d,
                         Get("suggestions") > 0 ? &results[0].algo : nullptr, workspace_,
                         Get("workspace"), stream_));
  }

  // "gemm_ex", "dlsym", "sgemm" or "lt".
  std::string api_;
  // `offset` moves B by so many elements, and `f16` is for the data and the sums.
  std::map<std::string, int> settings_ = {{"m", 768},        {"n", 8},
                                          {"k", 768},        {"batch", 1},
                                          {"f16", 0},        {"alpha", 1},
                                          {"beta", 0},       {"offset", 0},
                                          {"workspace", 0},  {"set_stream_last", 0},
                                          {"math", 0},       {"sms", 0},
                                          {"algorithm", -1}, {"device_scalars", 0},
                                          {"epilogue", 1},   {"suggestions", 0},
                                          {"reductions", 7}, {"repeat", 1},
                                          {"capture", 0},    {"gpu", 0},
                                          {"threads", 0}};
  cudaDataType type_;
  cublasComputeType_t compute_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): runs are compared.
  cudaStream_t stream_ = nullptr;
  cublasHandle_t handle_ = nullptr;
  void *a_, *b_, *d_, *bias_, *workspace_ = nullptr;
  std::array<uint32_t, 2> scalars_{};
  const void *alpha_, *beta_;
};

// Each thread makes the call with its own handle, while this one forks.
void RunOnThreads(const std::string& text, int count) {
  std::vector<Matmul> matmuls;
  matmuls.reserve(count);
  for (int i = 0; i < count; ++i) matmuls.emplace_back(text).UseDefaultStream();
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (Matmul& matmul : matmuls)
    threads.emplace_back([&matmul] { std::printf("%zx\n", matmul.Run()); });
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    int status = 0;
    waitpid(child, &status, 0);
    CHECK(status);
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistaken test throws.
int main(int argc, char** argv) {
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    if (word == "wait") {
      std::fflush(stdout);
      std::getchar();
    } else if (Matmul matmul(word); matmul.Get("threads") > 0) {
      RunOnThreads(word, matmul.Get("threads"));
    } else {
      std::printf("%zx\n", matmul.Run());
    }
  }
}
