#include "client/run/desk.h"

#include <re2/re2.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "autotune/base/status.h"
#include "autotune/described/described.h"
#include "autotune/problem/device.h"
#include "autotune/torch/tunableop.h"
#include "client/run/translate.h"

namespace autotune::run {
namespace {

// Writing JSON out takes stack for each level.
constexpr int kDeepestRequest = 32;

// As `autotuned --libraries` takes it: the one above all of NVIDIA's wheels, or the library's own.
std::string LibraryFolderOf(pid_t process, bool cudnn) {
  const RE2 mapping(absl::StrCat(R"( (/.*?)(?:/nvidia/\w+/lib)?/lib)", cudnn ? "cudnn" : "cublasLt",
                                 R"(\.so[.\d]*$)"));
  std::ifstream maps(absl::StrCat("/proc/", process, "/maps"));
  std::string folder = "DIR";
  for (std::string line; std::getline(maps, line) && !RE2::PartialMatch(line, mapping, &folder);) {
  }
  return folder;
}

std::string BytesOf(const auto& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace

std::string Desk::Reply(const std::string& request, pid_t from) {
  const absl::StatusOr<std::string> reply = Answer(request, from);
  if (!reply.ok()) SayOnce(std::string(reply.status().message()));
  return reply.value_or("");
}

void Desk::SayOnce(const std::string& note) {
  if (said_.insert(note).second) say_(note);
}

absl::StatusOr<std::string> Desk::Answer(const std::string& text, pid_t from) try {
  const nlohmann::json asked = nlohmann::json::parse(
      text, [](int depth, auto /*event*/, auto& /*value*/) { return depth < kDeepestRequest; });
  if (asked.contains("note")) {
    SayOnce(asked.at("note"));
    return "";
  }
  if (asked.contains("xla")) return xla_.Reply(asked);
  const bool cudnn = asked.contains(kCudnn);
  const char* const aside =
      cudnn ? "convolutions are left to cuDNN" : "matmuls are left to PyTorch";
  const absl::StatusOr<TargetDescription> gpu = ParseDescription(asked.at("device").dump());
  if (!gpu.ok()) return Invalid(aside, ": the library does not say which GPU this is");

  v1::ListOffersRequest request = terms_;
  v1::Device device;
  const int version = asked.at(cudnn ? kCudnn : kCublasLt);
  AddLibrary(device, cudnn ? kCudnn : kCublasLt, version / 10000, version / 100 % 100,
             version % 100);
  request.mutable_target()->set_device(ModelOf(gpu->device));
  *request.mutable_target()->mutable_libraries() = device.libraries();
  if (!cudnn) {
    request.mutable_torch()->set_version(asked.at("torch").get<std::string>());
    request.mutable_torch()->set_guarded(true);
    // Unlike a convolution's list, a results file is taken as it is.
    v1::Constraints& limits = *request.mutable_constraints();
    const uint64_t workspace = asked.at("workspace");
    if (!limits.has_max_workspace_bytes() || limits.max_workspace_bytes() > workspace)
      limits.set_max_workspace_bytes(workspace);
    limits.set_allow_reduced_precision(limits.allow_reduced_precision() && asked.at("reduced"));
    limits.set_allow_nondeterministic(false);
  }
  const auto [place, fresh] = replies_.try_emplace(request.SerializeAsString());
  if (fresh) place->second = ReplyFor(request, from);
  return place->second.ok() ? place->second : At(aside, place->second.status());
} catch (const nlohmann::json::exception& error) {
  return Invalid("a process sent a request that cannot be read: ", error.what());
}

absl::StatusOr<std::string> Desk::ReplyFor(const v1::ListOffersRequest& request, pid_t from) {
  ASSIGN_OR_RETURN(v1::OfferList offers, daemon_.Call<v1::OfferList>("ListOffers", request));
  if (offers.truncated())
    SayOnce("the daemon has so many answers that only the most used are here");
  const int64_t number = std::ssize(scopes_);
  scopes_.push_back({request, std::move(offers), LibraryFolderOf(from, !request.has_torch())});
  const v1::OfferList& list = scopes_.back().list;
  if (!request.has_torch()) {
    std::string reply = BytesOf(number);
    for (int i = 0; i < list.offers_size(); ++i) {
      if (const auto offer = ConvOfferOf(list.offers(i), i)) reply += BytesOf(*offer);
    }
    return reply;
  }
  const std::string path = absl::StrCat(folder_, "/tunableop-", number, ".csv");
  const int64_t entries = std::ranges::count_if(list.offers(), &v1::Offer::has_algorithm);
  ASSIGN_OR_RETURN(const auto version, torch::Version::Parse(request.torch().version()));
  if (entries > 0 && !(std::ofstream(path) << torch::ResultsFile(list, version) << std::flush))
    return absl::FailedPreconditionError("cannot write " + path);
  return nlohmann::json{{"scope", number},
                        {"file", path},
                        {"entries", entries},
                        {"reduced", request.constraints().allow_reduced_precision()}}
      .dump();
}

}  // namespace autotune::run
