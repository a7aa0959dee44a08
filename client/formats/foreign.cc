#include "client/formats/foreign.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <array>
#include <vector>

namespace autotune {
namespace {

struct Foreign {
  const char* pattern;
  const char* kind;
  // This matches the lines that each stand for a matmul or a convolution.
  const char* call = nullptr;
};

constexpr auto kForeignKinds = std::to_array<Foreign>({
    {R"(^(\x1f\x8b|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d))", "a compressed file; unpack it first"},
    {R"((?s)^PK\x03\x04.*(xl/|opendocument\.spreadsheet)|^\xd0\xcf\x11\xe0)",
     "a spreadsheet's own file; save it as CSV UTF-8"},
    {R"((?s)^PK\x03\x04.*data\.pkl|^.{8}\{"(__metadata__|[^"]+":\{"dtype)|^GGUF)",
     "a model's weights; `tune model hf:FOLDER` reads a model by its config.json"},
    {R"(^PK\x03\x04)", "a zip archive; unpack it first"},
    {R"(^%PDF-)", "a PDF document; copy the text out of it"},
    {R"(^(\x89PNG|\xff\xd8\xff))", "a picture; copy the text itself"},
    {R"(^\x7fELF)", "a program; `run -- PROGRAM` finds the problems of one"},
    {R"(^SQLite format 3)", "an SQLite database, such as a store or a profiler's report"},
    {R"((?s)^\x08[\x03-\x0f][\x12\x3a])", "an ONNX model; use `tune model FILE.onnx`"},
    {R"re(^\{"(result|rule|report)":\{)re", "an export of a store; use `import`"},
    {R"("traceEvents"\s*:)", "a profiler's trace; record the program with `run --record FILE`"},
    {R"((?s)^\s*\{.*"model_type"\s*:)", "a Hugging Face config; use `tune model hf:FOLDER`"},
    {R"((?s)^\s*\{.*"cell_type"\s*:)", "a notebook with no calls in its output"},
    {R"(^\s*(\{\s*[\r\n]|\[\s*\{))", "a JSON document; give one problem on each line"},
    {R"(\b(stablehlo|mhlo)\.\w+|func\.func )",
     "StableHLO, which has no library calls yet; give compiled.as_text(), or a dump of XLA's"},
    {R"(\[HIPBLASLT\]|hipblaslt-bench|rocblas-bench|MIOpenDriver)",
     "a log of AMD's libraries, which are not tuned",
     R"(\[rocblaslt_matmul\]|blas(lt)?-bench |MIOpenDriver conv)"},
    {R"([Ii]! CuDNN \(v\d+|cudnnBackend\w+\(\) called)",
     "cuDNN's API log, which is not read; record the program with `run --record FILE`",
     R"(function cudnn(Convolution(Forward|BackwardData|BackwardFilter|BiasActivationForward)|BackendExecute)\(\) called)"},
    {R"([Ii]! cuBLAS \(v\d+)", "cuBLAS's API log; cuBLASLt's is read, from CUBLASLT_LOG_LEVEL=2",
     R"([Ii]! cuBLAS .* cublas\w*[gG]emm\w*\()"},
    {R"(AUTOTUNE \w+\(\d)",
     "Inductor's log of its own tuning, which is not read; record the program with `run --record "
     "FILE`",
     R"(AUTOTUNE \w*(mm|conv\w*)\(\d)"},
    {R"(Self (CPU|CUDA).*Input Shapes)",
     "a profiler's table, whose shapes lack types and strides; use `run --record FILE`",
     R"(aten::(b?mm|addmm|baddbmm|cudnn_convolution|convolution_backward) .*\[\[\d)"},
    {R"(Self CPU %|Self CUDA|"?Kernel Name"?,|Time \(%\))",
     "a profiler's table of kernels, which lacks their sizes; use `run --record FILE`"},
    {R"((?i)^\s*<(!doctype html|html))", "a web page; copy the text out of it"},
    {R"((?m)^(import|from) (torch|jax|tensorflow)\b)",
     "a Python program; `run -- python FILE` finds its problems"},
});

}  // namespace

std::string ForeignKind(absl::string_view head) {
  for (const Foreign& foreign : kForeignKinds) {
    if (RE2::PartialMatch({head.data(), head.size()}, RE2(foreign.pattern, RE2::Latin1)))
      return foreign.kind;
  }
  return "";
}

const char* ForeignCallKind(absl::string_view line) {
  static const RE2::Set* const calls = [] {
    auto* set = new RE2::Set(RE2::Latin1, RE2::UNANCHORED);
    // A line holds no line end, so that stands for a kind without calls.
    for (const Foreign& foreign : kForeignKinds)
      set->Add(foreign.call != nullptr ? foreign.call : "\n", nullptr);
    set->Compile();
    return set;
  }();
  std::vector<int> found;
  return calls->Match({line.data(), line.size()}, &found) ? kForeignKinds.at(found[0]).kind
                                                          : nullptr;
}

}  // namespace autotune
