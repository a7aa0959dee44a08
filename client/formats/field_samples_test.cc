// Inputs of the kinds that people paste into bug reports, each with what it means.
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/formats/read_for_test.h"

namespace autotune {
namespace {

std::string Sample(const std::string& name) {
  return Contents(SourcePath("tests/data/field/" + name));
}

// Each problem once, without its name.
std::vector<std::string> Meanings(const std::string& text, const Defaults& defaults = {}) {
  std::vector<std::string> all;
  for (std::string line : ReadText(text, defaults)) {
    if (!line.starts_with("in:") && !line.starts_with("file:")) line.erase(0, line.find(": ") + 2);
    if (std::ranges::count(all, line) == 0) all.push_back(line);
  }
  return all;
}

// In the fields of a CSV file, so a matmul's m and n are the other way round from cuBLASLt's. One
// that starts with a tilde is a part of a key.
const std::map<std::string, std::vector<std::string>>& Problems() {
  static const std::map<std::string, std::vector<std::string>> kProblems = {
      {"a_failed_to_determine.txt",
       {"n=18 c=6 h=100 k=4 r=7 layout=nchw tf32=1",
        "n=2 c=8 h=60 w=60 k=48 r=5 s=5 stride=2 pad=2 layout=nchw tf32=1"}},
      {"a_mixed_with_cublaslt.log",
       {"m=48 n=640 k=320 trans_b=1 dtype=bf16 epilogue=bias",
        "n=6 c=24 h=48 w=48 k=40 r=3 s=3 pad=1 layout=nchw tf32=1", "m=96 n=352 k=160 dtype=f16",
        "m=48 n=320 k=640 dtype=bf16"}},
      {"a_slow_alarm.log",
       {"n=6 c=24 h=48 w=48 k=40 r=3 s=3 pad=1 layout=nchw tf32=1",
        "n=12 c=24 h=41 w=41 k=56 r=3 s=3 stride=2 dtype=bf16 direction=backward_filter"}},
      {"b_numeric_bias_type.log",
       {"m=64 n=768 k=512 trans_b=1 dtype=f8e4m3 epilogue=bias",
        "m=80 n=1536 k=384 trans_b=1 dtype=f8e4m3 output_dtype=f16 epilogue=bias_gelu_aux"}},
      {"c_no_time_field.log",
       {"m=72 n=448 k=224 trans_b=1 dtype=f16 epilogue=bias", "m=72 n=224 k=448 dtype=f16"}},
      {"d_fp8_four_scales_bias.hlo",
       {"~m=160 n=96 k=256 batch=1 a=f8e4m3:row:n:256:0:scaled b=f8e4m3:col:n:256:0:scaled "
        "c=bf16:col:n:160:0 d=bf16:col:n:160:0 acc=f32 scale=f32 align=256 fast_accum "
        "epilogue=bias "
        "bias=bf16"}},
      {"f_two_calls_on_a_line.log",
       {"m=40 n=512 k=256 trans_b=1 dtype=bf16", "m=40 n=256 k=1024 dtype=bf16",
        "m=256 n=1024 k=40 trans_a=1 dtype=bf16"}},
      {"g_torch_conv_error.txt",
       {"n=3 c=20 h=96 w=64 k=28 r=3 s=3 stride=2 pad=1 layout=nchw tf32=1"}},
      {"g_torch_matmul_error.txt", {"m=77 n=1152 k=576 trans_b=1 dtype=f16 epilogue=bias"}},
      {"g_tunableop_results.csv",
       {"m=360 n=120 k=80 trans_a=1", "m=16 n=704 k=352 trans_b=1 dtype=f16",
        "m=150 n=150 k=32 batch=6 trans_b=1 dtype=bf16"}},
      {"g_tunableop_untuned.csv",
       {"m=56 n=896 k=448 trans_b=1 dtype=bf16",
        "m=24 n=320 k=1280 trans_b=1 dtype=f16 epilogue=bias",
        "m=200 n=64 k=200 batch=12 dtype=f16", "m=288 n=144 k=72 trans_a=1 tf32=1",
        "m=48 n=1024 k=512 trans_b=1 dtype=f8e4m3"}},
      {"h_bgradb.log", {"m=704 n=256 k=120 trans_a=1 dtype=bf16 accumulate=1 epilogue=bgrada"}},
      {"h_pointer_mode_device.log", {"m=88 n=384 k=192 trans_b=1 dtype=bf16 device_scalars=1"}},
      {"h_rowwise_scales.log", {"m=96 n=1280 k=640 trans_b=1 dtype=f8e4m3 row_wise_scales=1"}},
      {"i_logger_callback.log",
       {"m=92 n=608 k=304 trans_b=1 dtype=bf16",
        "m=92 n=304 k=608 trans_b=1 dtype=bf16 epilogue=bias"}},
      {"m_tuple_operands.hlo",
       {"m=72 n=448 k=192 dtype=bf16", "m=72 n=136 k=448 dtype=bf16",
        "n=2 c=8 h=18 w=18 k=24 r=3 s=3 pad=1 dtype=bf16",
        "n=2 c=24 h=18 w=18 k=40 r=3 s=3 pad=1 dtype=bf16"}},
      {"n_wrapped_torch_error.txt",
       {"m=45 n=896 k=448 trans_b=1 dtype=f16 epilogue=bias",
        "m=203 n=1344 k=672 trans_b=1 dtype=bf16 epilogue=bias"}},
      {"o_wrapped_cublaslt.log", {"m=104 n=832 k=416 trans_b=1 dtype=bf16 epilogue=bias"}},
      {"p_one_channel_nhwc.txt", {"n=6 c=1 h=80 w=120 k=24 r=3 s=3 pad=1 dtype=f16 layout=nhwc"}},
      {"q_tunableop_in_a_log.log",
       {"m=40 n=1216 k=608 trans_b=1 dtype=bf16", "m=40 n=48 k=40 batch=10 dtype=bf16",
        "m=40 n=608 k=1216 trans_b=1 dtype=bf16 epilogue=bias"}},
  };
  return kProblems;
}

TEST(FieldSamples, EachGivesItsProblems) {
  for (const auto& [file, problems] : Problems()) {
    std::vector<::testing::Matcher<std::string>> keys;
    for (const std::string& fields : problems)
      keys.emplace_back(fields[0] == '~' ? "matmul " + fields.substr(1) : ProblemOf(fields).key());
    EXPECT_THAT(Meanings(Sample(file)), ::testing::ElementsAreArray(keys)) << file;
  }
}

TEST(FieldSamples, EachRefusalNamesItsCause) {
  for (const auto& [file, cause] : std::map<std::string, std::string>{
           {"a_operands_without_shapes.log",
            "the operand \"add.4\" is unknown: the call has only its name"},
           {"d_fp8_amax.hlo", "amax output"},
           {"e_fused_without_config.hlo", "backend_config, which has its activation"},
           {"g_torch_scaled_mm_error.txt", "no element types (m=2304 n=112 k=768)"},
           {"y_profiler_with_shapes.txt", "a profiler's table, whose shapes lack types"},
           {"z_inductor_autotune.log", "Inductor's log"},
           {"k_profiler_table.csv", "a table of matmuls, but the columns \"op(a)\""}}) {
    EXPECT_THAT(Meanings(Sample(file)), ElementsAre(HasSubstr(cause))) << file;
  }
}

std::string EachLine(const std::string& text,
                     const std::function<std::string(absl::string_view)>& change) {
  std::string changed;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty()))
    absl::StrAppend(&changed, change(line), "\n");
  return changed;
}

std::string AsJson(absl::string_view line) {
  return absl::StrCat("\"", absl::StrReplaceAll(line, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\\n\"");
}

TEST(FieldSamples, TheyMeanTheSameHoweverTheyWerePasted) {
  const auto each = [](auto change) {
    return [=](const std::string& text) { return EachLine(text, change); };
  };
  const std::map<std::string, std::function<std::string(const std::string&)>> ways = {
      {"ranks", each([](auto line) { return absl::StrCat("[rank3]: ", line); })},
      {"a launcher", each([](auto line) { return absl::StrCat("(Worker pid=7) ", line); })},
      {"Docker",
       each([](auto line) { return absl::StrCat("job-1  | 2025-03-04T10:11:12.123Z ", line); })},
      {"vLLM", each([](auto line) {
         return absl::StrCat("(Core_0 pid=7) ERROR 03-04 10:11:12 [core.py:9] ", line);
       })},
      {"a box", each([](auto line) { return absl::StrCat("│ ", line, "   │"); })},
      {"progress bars", each([](auto line) {
         return absl::StrCat(" 45%|██  | 9/20 [00:03<00:04, 2it/s]\n", line);
       })},
      {"a quotation", each([](auto line) { return absl::StrCat("> ", line, "\r"); })},
      {"colours", each([](auto line) { return absl::StrCat("\x1b[31m", line, "\x1b[0m"); })},
      {"a notebook",
       [](const std::string& text) {
         return "{\n \"cells\": [\n" +
                EachLine(text, [](auto line) { return "   " + AsJson(line) + ","; });
       }},
      {"a log in JSON",
       each([](auto line) { return absl::StrCat("{\"log\":", AsJson(line), "}"); })},
      {"Python's repr",
       [](const std::string& text) {
         return "Out[4]: '" + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\n", "\\n"}}) + "'\n";
       }},
      {"one line",
       [](const std::string& text) { return absl::StrReplaceAll(text, {{"\n", " "}}); }},
      {"a long preamble",
       [](const std::string& text) { return std::string(300'000, '.') + "\n" + text; }},
  };
  for (const auto& [file, problems] : Problems()) {
    if (file.ends_with(".csv")) continue;
    for (const auto& [way, paste] : ways) {
      // The lines of a module, or the pieces of a wrapped line, cannot be told apart in these
      // forms.
      const bool is_module = file.starts_with("m_");
      if (way == "a log in JSON" ? is_module || absl::StrContains(file, "wrapped")
                                 : is_module && way == "one line")
        continue;
      EXPECT_THAT(Meanings(paste(Sample(file))),
                  ::testing::UnorderedElementsAreArray(Meanings(Sample(file))))
          << file << " as " << way;
    }
  }
}

// Breaks each line at `width`: at the last space before it, as a page does, or else as a terminal.
std::string Wrapped(const std::string& text, size_t width, bool at_spaces) {
  return EachLine(text, [&](absl::string_view line) {
    std::string pieces;
    while (line.size() > width) {
      const size_t end =
          at_spaces ? std::min(line.rfind(' ', width), line.find(' ', width)) : width;
      if (end >= line.size()) break;
      absl::StrAppend(&pieces, line.substr(0, end), "\n");
      line.remove_prefix(end + (at_spaces ? 1 : 0));
    }
    return absl::StrCat(pieces, line);
  });
}

TEST(FieldSamples, TheyMeanTheSameAtEveryWidth) {
  for (const auto& [file, problems] : Problems()) {
    if (absl::StrContains(file, "wrapped")) continue;
    const std::vector<std::string> whole = Meanings(Sample(file));
    for (size_t width = 60; width <= 240; ++width) {
      for (const bool at_spaces : {false, true}) {
        EXPECT_THAT(Meanings(Wrapped(Sample(file), width, at_spaces)),
                    ::testing::UnorderedElementsAreArray(whole))
            << file << " at " << width << (at_spaces ? " at spaces" : "");
      }
    }
  }
}

TEST(FieldSamples, FencesCommentsAndLineEndsMakeNoDifference) {
  std::vector<std::string> texts = {
      "m,n,k,batch\n8,16,32,2\n# 1,2,3,4\n", "{\"row_major_matmul\":{\"m\":8,\"n\":16,\"k\":32}}\n",
      "version: 3\nresults { device: \"d\" hlo: \"{ fusion }\" result { } }\n"};
  for (const auto& [file, problems] : Problems()) texts.push_back(Sample(file));
  for (const std::string& text : texts) {
    const std::string pasted =
        "# From the ticket: m, n, k, batch\n```text\n# \"as run\n" + text + "# The end\n```\n";
    EXPECT_EQ(ReadText(pasted), ReadText(text));
    EXPECT_EQ(ReadText(absl::StrReplaceAll(pasted, {{"\n", "\r"}})), ReadText(text));
  }
}

TEST(FieldSamples, InAMixEachCallIsReadOrCounted) {
  std::string mix = "{\"row_major_matmul\":{\"m\":8,\"n\":16,\"k\":32}}\n";
  size_t calls = 1;
  for (const auto& [file, problems] : Problems()) {
    mix += Sample(file);
    calls += ReadText(Sample(file)).size();
  }
  std::vector<std::string> read = ReadText(mix + Sample("y_profiler_with_shapes.txt") +
                                           Sample("z_inductor_autotune.log") + "m,n,k\n1,2,3\n");
  ASSERT_EQ(read.size(), calls + 4);
  EXPECT_THAT(std::vector(read.end() - 4, read.end()),
              ElementsAre(HasSubstr("profiler"), HasSubstr("profiler"), HasSubstr("Inductor"),
                          HasSubstr("CSV table")));
  read.resize(calls);
  EXPECT_THAT(read, ::testing::Each(::testing::Not(::testing::StartsWith("in:"))));
}

TEST(FieldSamples, StrayTextNeitherHidesNorChangesACall) {
  const std::string error = Sample("g_torch_matmul_error.txt");
  EXPECT_EQ(Meanings(absl::StrReplaceAll(error, {{"calling ", "calling\nunknown: "}})),
            Meanings(error));
  const std::string entry = "GemmTunableOp_Half_TN,tn_704_16_352";
  EXPECT_EQ(Meanings(entry + "100%|####| 9/9 [00:03<00:00, 3it/s]"), Meanings(entry));
  EXPECT_EQ(Meanings("m,n,k\n8,16,32\n\nn,k,m\n1,3,8\n"), Meanings("m,n,k\n8,16,32\n8,1,3\n"));
}

TEST(FieldSamples, ACallThatIsCutOffIsNamedAndNeverMisread) {
  for (const char* file : {"a_slow_alarm.log", "i_logger_callback.log", "g_torch_matmul_error.txt",
                           "d_fp8_four_scales_bias.hlo"}) {
    const std::string text = Sample(file);
    const std::vector<std::string> whole = Meanings(text);
    for (size_t size = 0; size < text.size(); size += 7) {
      for (const std::string& meaning : Meanings(text.substr(0, size))) {
        EXPECT_TRUE(meaning.starts_with("in:") || meaning.starts_with("file:") ||
                    std::ranges::count(whole, meaning) > 0)
            << file << " up to " << size << ": " << meaning;
      }
    }
  }
}

TEST(FieldSamples, AFileOfAnotherKindIsNamed) {
  for (const auto& [text, kind] : std::map<std::string, std::string>{
           {"\x1f\x8b\x08", "compressed"},
           {std::string("PK\x03\x04\0\0xl/workbook.xml", 21), "spreadsheet"},
           {"module @jit_f {\n  %0 = stablehlo.dot_general %a, %b\n}\n", "StableHLO"},
           {"I! CuDNN (v91900) function cudnnCreate() called:\n", "cuDNN's API log"},
           {"[2023][HIPBLASLT][6][Trace][rocblaslt_matmul] A=0x7 Adesc=[type=R_32F]\n", "AMD"},
           {"{\n  \"model_type\": \"llama\"\n}\n", "Hugging Face"},
           {"{\"result\":{\"id\":\"1\"}}\n", "export"},
           {"import torch\n", "Python"}}) {
    EXPECT_THAT(ReadText(text),
                ElementsAre(::testing::AllOf(HasSubstr("file: in: this is "), HasSubstr(kind))));
  }
}

}  // namespace
}  // namespace autotune
