#include "server/logging.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "absl/time/time.h"
#include "autotune/base/json.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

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
  gpr_set_log_function([](gpr_log_func_args* arguments) {
    spdlog::warn("gRPC: {}", Printable(arguments->message));
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        spdlog::warn("protobuf: {}", Printable(message));
      });
}

}  // namespace autotune
