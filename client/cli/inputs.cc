// ReadInputs, and what it says of the inputs that it does not pass on.
#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "client/cli/models.h"
#include "client/cli/options.h"
#include "client/cli/output.h"
#include "client/formats/families.h"
#include "client/formats/reader.h"

namespace autotune::cli {
namespace {

absl::Status ReadFlags(const Options& options, const InputSink& sink) {
  for (const auto& [name, text] : options.fields) {
    static const RE2 kTwoGroups(R"([1-9]\d{0,2},[1-9]\d\d)");
    if (name != "name" && RE2::FullMatch(text, kTwoGroups))
      Complain(absl::StrCat("--", name, " ", text,
                            " is read as one number; for two, add a comma at the end"));
  }
  for (Input& input : InputsFromFields(*options.kind, options.fields, options.defaults)) {
    if (const absl::string_view error = input.problem.status().message();
        absl::EndsWith(error, " is missing")) {
      return Invalid("--", error, "; a whole problem is like: ",
                     options.kind == ProblemKind::kMatmul
                         ? "matmul --m 32 --n 4096 --k 4096"
                         : "conv --n 32 --c 64 --k 64 --h 56 --w 56 --r 3 --s 3");
    }
    RETURN_IF_ERROR(sink(std::move(input)));
  }
  return absl::OkStatus();
}

// Counts what the files held, so that nothing is dropped in silence.
struct RowCounts {
  void Tell() const {
    if (from_programs || bad > 0) {
      Complain(absl::StrCat(Counted(read + bad + fusions, from_programs ? "call" : "row"),
                            " seen: ", read, " read, ", bad + fusions, " skipped",
                            fusions > 0 ? absl::StrCat(" (", Counted(fusions, "fusion"),
                                                       " of XLA's, which no library runs)")
                                        : ""));
    }
    if (dots > 0) {
      Complain(absl::StrFormat(
          "%s, with %.0f%% of the FLOPs, %s left to XLA: either it has made Triton fusions of "
          "them, "
          "which --xla_gpu_enable_triton_gemm=false turns into calls, or this HLO is not optimised "
          "yet",
          Counted(dots, "matmul"), 100 * dot_flops / std::max(dot_flops + call_flops, 1.0),
          dots == 1 ? "is" : "are"));
    } else if (read + bad + fusions == 0) {
      Complain("the input has no call to cuDNN or cuBLAS; HLO has those only once it is optimised");
    }
  }

  bool from_programs = false;
  int64_t read = 0;
  int64_t bad = 0;
  int64_t fusions = 0;
  int64_t dots = 0;
  double dot_flops = 0;
  double call_flops = 0;
};

}  // namespace

absl::Status ReadInputs(const Options& options, const InputSink& sink, Fusions fusions,
                        const InputSink& remarks) {
  RETURN_IF_ERROR(options.defaults.Check());
  const bool whole_model = !options.model.source.empty();
  if (int{options.kind.has_value()} + int{!options.files.empty()} + int{whole_model} != 1) {
    return Invalid("give either files, or conv or matmul with a shape, or a model; see --help");
  }
  if (options.kind) return ReadFlags(options, sink);
  RowCounts counts;
  const auto take = [&](Input input) {
    counts.from_programs |= input.is_call;
    switch (input.kind) {
      case Input::kDots:
        counts.dots += input.count.value_or(0);
        counts.dot_flops += input.flops;
        return absl::OkStatus();
      case Input::kRemark:
        Complain("not covered: " + input.name);
        return remarks ? remarks(std::move(input)) : absl::OkStatus();
      case Input::kForeignFile:
      case Input::kNote:
        Complain(absl::StrCat(input.kind == Input::kNote ? "" : "skipped ",
                              input.problem.status().message()));
        return absl::OkStatus();
      case Input::kFusion:
        ++(fusions == Fusions::kSkip ? counts.fusions : counts.read);
        return fusions == Fusions::kSkip ? absl::OkStatus() : sink(std::move(input));
      case Input::kProblem:
        break;
    }
    if (input.problem.ok()) counts.call_flops += input.problem->Flops();
    // XLA's own result for a key can be shared, even where its problem cannot be tuned.
    ++(input.problem.ok() || (fusions == Fusions::kKeep && input.xla_key) ? counts.read
                                                                          : counts.bad);
    return sink(std::move(input));
  };
  RETURN_IF_ERROR(whole_model ? ReadModel(options, take)
                              : ReadProblemFiles(options.files, options.defaults, take));
  counts.Tell();
  return absl::OkStatus();
}

}  // namespace autotune::cli
