#include "client/run/xla_relay.h"

#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_format.h"
#include "autotune/base/json.h"
#include "autotune/base/status.h"

namespace autotune::run {

std::string XlaRelay::Reply(const nlohmann::json& asked) {
  const absl::StatusOr<std::string> reply = Call(asked.at("xla"), asked.at("request"));
  if (reply.ok()) return absl::StrCat(R"({"reply":)", *reply, "}");
  return nlohmann::json{{"error", std::string(reply.status().message())},
                        {"code", absl::StatusCodeToString(reply.status().code())}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

absl::StatusOr<std::string> XlaRelay::Call(const std::string& method, nlohmann::json fields) {
  if (method == "Terms") return nlohmann::json{{"has_build_id", !options_.build_id.empty()}}.dump();
  if (method == "Count") {
    ++compilations_;
    ours_ += fields.at("ours").get<double>();
    shared_ += fields.at("shared").get<double>();
    left_ += fields.at("left").get<double>();
    return "{}";
  }
  v1::Target target;
  target.set_cache_state(options_.cache_state);
  const nlohmann::json versions = fields.value("libraries", nlohmann::json::object());
  for (const auto& [name, version] : versions.items()) {
    v1::Library& library = *target.add_libraries();
    library.set_name(name);
    library.set_version(version.get<std::string>());
  }
  fields.erase("libraries");
  if (method == "PushXla") {
    if (!options_.writes) return "{}";
    v1::PushXlaRequest request;
    RETURN_IF_ERROR(FromJson(fields.dump(), request));
    *request.mutable_libraries() = target.libraries();
    ASSIGN_OR_RETURN(const auto reply, daemon_.Call<v1::PushXlaResponse>("PushXla", request));
    return ToJson(reply, JsonDefaults::kOmit);
  }
  v1::LookupXlaRequest request;
  RETURN_IF_ERROR(FromJson(fields.dump(), request));
  *request.mutable_target() = target;
  *request.mutable_constraints() = options_.constraints;
  if (request.queue() && options_.writes) to_queue_.push_back(request);
  request.set_queue(false);
  if (!fields.contains("build_id")) request.set_build_id(options_.build_id);
  ASSIGN_OR_RETURN(const auto reply, daemon_.Call<v1::LookupXlaResponse>("LookupXla", request));
  return ToJson(reply, JsonDefaults::kOmit);
}

absl::StatusOr<int> XlaRelay::QueueMisses() {
  std::set<std::string> queued;
  for (v1::LookupXlaRequest& request : to_queue_) {
    *request.mutable_search() = options_.search;
    ASSIGN_OR_RETURN(const auto reply, daemon_.Call<v1::LookupXlaResponse>("LookupXla", request));
    for (const auto& entry : reply.entries()) {
      if (entry.answer().queued()) queued.insert(entry.answer().key());
    }
  }
  return static_cast<int>(queued.size());
}

std::string XlaRelay::Summary() const {
  const double percent = (ours_ + shared_ + left_) / 100;
  if (percent <= 0) return "";
  return absl::StrFormat(
      "%d compilation%s by XLA: %.0f%% of the FLOPs answered, %.0f%% shared, %.0f%% left to XLA",
      compilations_, compilations_ == 1 ? "" : "s", ours_ / percent, shared_ / percent,
      left_ / percent);
}

}  // namespace autotune::run
