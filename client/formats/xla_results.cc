#include "client/formats/xla_results.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/base/text_errors.h"
#include "autotune/frameworks/xla/module.h"
#include "autotune/frameworks/xla/result.h"
#include "client/formats/xla_inputs.h"

namespace autotune {
namespace {

namespace io = google::protobuf::io;

constexpr size_t kMaxEntryBytes = 2 * xla::ModuleScanner::kMaxCallBytes;
// These are the tags of field 1 as a number, and of field 4 as a message.
constexpr uint32_t kVersionTag = 0x08;
constexpr uint32_t kEntryTag = 0x22;

// The source ends early if an entry passes the limit, as the tokenizer would hold any long string.
struct ByteSource : io::CopyingInputStream {
  ByteSource(TextFile& source, bool is_text) : file(source), by_lines(is_text) {}

  int Read(void* buffer, int size) override {
    if (entry_bytes > kMaxEntryBytes) return 0;
    const absl::string_view bytes = by_lines ? PartOfLine(size) : file.ReadBytes(size);
    entry_bytes += bytes.size();
    return static_cast<int>(bytes.copy(static_cast<char*>(buffer), size));
  }

  // Each line ends with LF, whatever it had in the file.
  absl::string_view PartOfLine(size_t most) {
    if (!in_line) {
      const absl::StatusOr<bool> more = file.ReadLine(line);
      status.Update(more.status());
      if (!more.value_or(false)) return {};
    }
    in_line = !line.empty();
    const absl::string_view part = line.substr(0, most);
    line.remove_prefix(part.size());
    return in_line ? part : "\n";
  }

  TextFile& file;
  const bool by_lines;
  size_t entry_bytes = 0;
  absl::string_view line;
  bool in_line = false;
  absl::Status status;
};

absl::Status Deliver(v1::XlaKey key, v1::EncodedXlaResult result, const std::string& where,
                     const InputSink& sink) {
  Input input = InputOfKey(std::move(key), where);
  if (IsUtf8(result.text())) input.xla_result = std::move(result);
  return sink(std::move(input));
}

absl::Status BadEntry(const std::string& where) {
  return Invalid(where, ": the entry is cut off, damaged, or larger than the limit of ",
                 FormatBytes(kMaxEntryBytes));
}

absl::Status ReadBinary(TextFile& file, const InputSink& sink) {
  ByteSource source(file, /*is_text=*/false);
  io::CopyingInputStreamAdaptor stream(&source);
  for (int64_t count = 1;; source.entry_bytes = 0) {
    io::CodedInputStream coded(&stream);
    const std::string where = absl::StrCat(file.name(), ", entry ", count);
    const uint32_t tag = coded.ReadTag();
    if (tag == 0 && coded.ConsumedEntireMessage()) return absl::OkStatus();
    uint32_t number = 0;
    if ((tag != kVersionTag && tag != kEntryTag) || !coded.ReadVarint32(&number))
      return BadEntry(where);
    if (tag == kVersionTag) continue;
    std::string bytes;
    v1::XlaEntry entry;
    if (number > kMaxEntryBytes || !coded.ReadString(&bytes, static_cast<int>(number)) ||
        !entry.ParseFromString(bytes)) {
      return BadEntry(where);
    }
    v1::XlaKey key;
    key.set_device(entry.device());
    key.set_hlo(entry.hlo());
    key.set_version(entry.version());
    v1::EncodedXlaResult result;
    result.set_binary(entry.result());
    RETURN_IF_ERROR(Deliver(std::move(key), std::move(result), where, sink));
    ++count;
  }
}

// Splits the text into entries and their results, without knowing a result's fields.
class TextResults {
 public:
  explicit TextResults(TextFile& file)
      : file_(file),
        source_(file, /*is_text=*/true),
        stream_(&source_),
        tokens_(&stream_, &errors_) {
    tokens_.set_comment_style(io::Tokenizer::SH_COMMENT_STYLE);
    tokens_.set_allow_f_after_float(true);
    tokens_.Next();
  }

  absl::Status Read(const InputSink& sink) {
    while (tokens_.current().type != io::Tokenizer::TYPE_END) {
      source_.entry_bytes = 0;
      const std::string where = file_.Where(tokens_.current().line + 1);
      if (Take("version")) {
        Take(":");
        tokens_.Next();
        continue;
      }
      v1::XlaKey key;
      v1::EncodedXlaResult result;
      if (!Take("results") || !ReadEntry(key, *result.mutable_text())) return BadEntry(where);
      RETURN_IF_ERROR(Deliver(std::move(key), std::move(result), where, sink));
    }
    RETURN_IF_ERROR(source_.status);
    return Failed() || source_.entry_bytes > kMaxEntryBytes ? BadEntry(file_.name())
                                                            : absl::OkStatus();
  }

 private:
  bool Failed() const { return !errors_.first.empty(); }

  bool Take(const char* text) {
    const bool found = tokens_.current().text == text;
    if (found) tokens_.Next();
    return found;
  }

  bool ReadEntry(v1::XlaKey& key, std::string& result) {
    Take(":");
    if (!Take("{")) return false;
    std::string key_text;
    while (!Take("}")) {
      if (tokens_.current().type == io::Tokenizer::TYPE_END) return false;
      if (Take("result")) {
        Take(":");
        if (!Take("{") || !CopyBlock(result)) return false;
      } else {
        absl::StrAppend(&key_text, tokens_.current().text, " ");
        tokens_.Next();
      }
    }
    google::protobuf::TextFormat::Parser parser;
    parser.RecordErrorsTo(&errors_);
    return parser.ParseFromString(key_text, &key) && !Failed();
  }

  // Copies up to the brace that closes the block. Adjacent tokens stay adjacent.
  bool CopyBlock(std::string& text) {
    for (int depth = 1;
         tokens_.current().type != io::Tokenizer::TYPE_END && depth <= xla::kMaxNesting;
         tokens_.Next()) {
      const io::Tokenizer::Token& token = tokens_.current();
      if (token.text == "{") ++depth;
      if (token.text == "}" && --depth == 0) return Take("}");
      const bool touches =
          tokens_.previous().line == token.line && tokens_.previous().end_column == token.column;
      absl::StrAppend(&text, touches || text.empty() ? "" : " ", token.text);
    }
    return false;
  }

  TextFile& file_;
  TextErrors errors_;
  ByteSource source_;
  io::CopyingInputStreamAdaptor stream_;
  io::Tokenizer tokens_;
};

bool IsBinary(absl::string_view head) {
  return head.size() >= 2 && head[0] == kVersionTag && head[1] < 10 &&
         (head.size() == 2 || head[2] == kEntryTag);
}

}  // namespace

bool IsXlaResults(absl::string_view head) {
  static const RE2 kText(
      R"(^(\s|#[^\r\n]*|(```|~~~)[`~\w]*)*(version\s*:\s*\d+\s*(#|$|results)|results\s*:?\s*\{))",
      RE2::Latin1);
  return IsBinary(head) || RE2::PartialMatch({head.data(), head.size()}, kText);
}

absl::Status ReadXlaResults(TextFile& file, const InputSink& sink) {
  return IsBinary(file.Head()) ? ReadBinary(file, sink) : TextResults(file).Read(sink);
}

bool XlaReadsAsText(absl::string_view path) {
  constexpr std::array kEndings = {".txt", ".txtpb", ".textproto", ".prototxt", ".pbtxt"};
  return std::ranges::any_of(kEndings,
                             [&](const char* ending) { return absl::EndsWith(path, ending); });
}

std::string XlaResultsHeader(bool text) {
  v1::XlaEntries entries;
  entries.set_version(xla::kResultsVersion);
  return text ? absl::StrCat("version: ", xla::kResultsVersion, "\n") : entries.SerializeAsString();
}

absl::StatusOr<std::string> XlaResultsEntry(const v1::XlaKey& key,
                                            const v1::EncodedXlaResult& result, bool text) {
  ASSIGN_OR_RETURN(const std::string encoded, text ? xla::AsText(result) : xla::AsBinary(result));
  if (text) {
    // Without a version, XLA fills in its own.
    return absl::StrCat("results {\n  device: \"", absl::CEscape(key.device()), "\"\n  hlo: \"",
                        absl::CEscape(key.hlo()), "\"\n  result { ", encoded,
                        encoded.find('#') == std::string::npos ? " }\n" : "\n  }\n",
                        key.version() != 0 ? absl::StrCat("  version: ", key.version(), "\n") : "",
                        "}\n");
  }
  v1::XlaEntries entries;
  v1::XlaEntry& entry = *entries.add_results();
  entry.set_device(key.device());
  entry.set_hlo(key.hlo());
  entry.set_result(encoded);
  entry.set_version(key.version());
  return entries.SerializeAsString();
}

}  // namespace autotune
