#include "server/logging.h"

#include <google/protobuf/stubs/common.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "absl/time/time.h"
#include "autotune/base/json.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

// From version 22 on, Protocol Buffers logs through Abseil, as current gRPC does. The hooks that
// each had before are gone.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#else
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#endif

namespace autotune {
namespace {

#if GOOGLE_PROTOBUF_VERSION >= 4022000
void CaptureLibraryLogs() {
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      const bool chatter = entry.log_severity() == absl::LogSeverity::kInfo;
      spdlog::log(chatter ? spdlog::level::debug : spdlog::level::warn, "gRPC or protobuf: {}",
                  Printable(entry.text_message()));
    }
  };
  // It is never freed, since gRPC's threads outlive main.
  absl::AddLogSink(new Sink);
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  absl::InitializeLog();
}
#else
void CaptureLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* arguments) {
    spdlog::warn("gRPC: {}", Printable(arguments->message));
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        spdlog::warn("protobuf: {}", Printable(message));
      });
}
#endif

class JsonFormatter : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& out) override {
    const auto level = spdlog::level::to_string_view(message.level);
    const std::string line = absl::StrCat(
        R"({"time":")",
        absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(message.time),
                         absl::UTCTimeZone()),
        R"(","level":")", absl::string_view(level.data(), level.size()), R"(","message":)",
        JsonString(Printable({message.payload.data(), message.payload.size()})), "}\n");
    out.append(line.data(), line.data() + line.size());
  }

  std::unique_ptr<formatter> clone() const override { return std::make_unique<JsonFormatter>(); }
};

}  // namespace

void SetUpLogging(const std::string& level, bool json) {
  const char* no_color = std::getenv("NO_COLOR");
  const bool plain = json || (no_color != nullptr && *no_color != '\0');
  spdlog::set_default_logger(spdlog::stderr_color_mt(
      "autotuned", plain ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$ %v");
  if (json) spdlog::set_formatter(std::make_unique<JsonFormatter>());
  spdlog::set_level(spdlog::level::from_str(level));
  CaptureLibraryLogs();
}

}  // namespace autotune
