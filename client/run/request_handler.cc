#include "client/run/request_handler.h"

#include <cstring>
#include <nlohmann/json.hpp>

namespace autotune::run {

std::string RequestHandler::Reply(const std::string& request, pid_t from) {
  preload::Request call{.mark = 0};
  if (request.size() == sizeof(call)) std::memcpy(&call, request.data(), sizeof(call));
  if (call.mark != preload::Request::kMark) return ReplyToJson(request);
  const preload::Reply reply = calls_.Answer(call, from);
  return {reinterpret_cast<const char*>(&reply), sizeof(reply)};
}

std::string RequestHandler::ReplyToJson(const std::string& text) try {
  // Writing JSON out takes stack for each level.
  constexpr int kDeepestRequest = 32;
  const nlohmann::json asked = nlohmann::json::parse(
      text, [](int depth, auto /*event*/, auto& /*value*/) { return depth < kDeepestRequest; });
  if (asked.contains("note")) {
    notes_.Say(asked.at("note"));
    return "";
  }
  const MutexLock lock(xla_mutex_);
  return xla_.Reply(asked);
} catch (const nlohmann::json::exception& error) {
  notes_.Say(absl::StrCat("a process sent a request that cannot be read: ", error.what()));
  return "";
}

}  // namespace autotune::run
