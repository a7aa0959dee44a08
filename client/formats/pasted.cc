#include "client/formats/pasted.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace autotune {
namespace {

bool Has(absl::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

// Returns whether the line is a JSON or Python string. An instruction may contain such strings.
bool IsEscaped(absl::string_view line) {
  static const RE2 kSigns(
      R"(custom_call_target=\\"|backend_config="\{\\\\"|^\s*"(?:[^"\\]|\\.)*(?:[^"\\}]|\\.)["],?\s*$)"
      R"(|(?:when calling |desc=\[).*\\n)"
      R"(|['"]HloModule .*\\n|ConvolutionParams *\\n|(?:\\n|['"])[^'"]*\\n.* custom-call\()",
      RE2::Latin1);
  return absl::StrContains(line, '\\') && Has(line, kSigns);
}

}  // namespace

absl::string_view AsPrinted(absl::string_view line, std::string& buffer) {
  static const RE2 kLiteral(R"re(^\s*"(.*)",?\s*$)re", RE2::Latin1);
  static const RE2 kColour(R"(\x1b\[[0-9;]*[A-Za-z])", RE2::Latin1);
  static const RE2 kSourcePrefix(R"([ -~]{0,200}?\.cc:\d+\] )", RE2::Latin1);
  // These come from Markdown, torchrun, Ray and vLLM, srun, Docker, a clock and Python's logging.
  static const RE2 kPrefixes(
      R"((?:> |\[\w+\d\]: ?|\([\w:.\- ]+ pid=\d+[^)]*\) | *\d{1,4}: |[\w.\-]+ +\| |\xE2\x94\x82 |)"
      R"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*Z? |(?:DEBUG|INFO|WARNING|ERROR) (?:[\d\-]+ [\d:]+ \[[\w.:/]+\] )?)+)",
      RE2::Latin1);
  // These are a bar of tqdm, and the right edge of a box.
  static const RE2 kOrnament(R"((?:100| [ \d]\d)%\|[^|]*\| *\d+/\d+ \[[^\]]*\]| *\xE2\x94\x82$)",
                             RE2::Latin1);
  if (IsEscaped(line)) {
    re2::StringPiece inner(line.data(), line.size());
    RE2::FullMatch({line.data(), line.size()}, kLiteral, &inner);
    line = buffer = absl::StrReplaceAll({inner.data(), inner.size()}, {{R"(\\)", R"(\)"},
                                                                       {R"(\")", "\""},
                                                                       {R"(\')", "'"},
                                                                       {R"(\n)", "\n"},
                                                                       {R"(\t)", "\t"},
                                                                       {R"(\u001b)", "\x1b"},
                                                                       {R"(\x1b)", "\x1b"},
                                                                       {R"(\u003e)", ">"}});
  }
  if (line.find_first_of("\x1b&\xE2\xC2") != absl::string_view::npos) {
    buffer = absl::StrReplaceAll(
        line, {{"&quot;", "\""}, {"&gt;", ">"}, {"“", "\""}, {"”", "\""}, {"\u00a0", " "}});
    RE2::GlobalReplace(&buffer, kColour, "");
    line = buffer;
  }
  if (absl::StrContains(line, "%|") || absl::EndsWith(line, "│")) {
    std::string plain(line);
    RE2::GlobalReplace(&plain, kOrnament, "");
    line = buffer = std::move(plain);
  }
  re2::StringPiece rest(line.data(), line.size());
  RE2::Consume(&rest, kPrefixes);
  line = {rest.data(), rest.size()};
  if (!absl::StrContains(line.substr(0, 220), ".cc:")) return line;
  RE2::Consume(&rest, kSourcePrefix);
  // What is taken for a prefix must hold no part of a call.
  const absl::string_view prefix = line.substr(0, line.size() - rest.size());
  return prefix.find_first_of("={") == absl::string_view::npos ? line.substr(prefix.size()) : line;
}

}  // namespace autotune
