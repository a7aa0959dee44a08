// One LookupXla call: XLA's keys in, and XLA's results out. service.proto has the contract.
//
// A Lookup turns keys into problems, and answers into results. The caller gets the answers, since
// that may mean waiting for a tuning:
//
//   xla::Lookup lookup(host, request);
//   RETURN_IF_ERROR(lookup.Start());
//   for (; lookup.HasBatch(); lookup.NextBatch()) {
//     const v1::LookupResponse found = LookUp(lookup.BatchRequest<v1::LookupRequest>());
//     for (int i = 0; i < found.answers_size(); ++i) lookup.SetAnswer(i, found.answers(i));
//   }
//   return lookup.Finish(caller_is_gone);
#ifndef AUTOTUNE_FRAMEWORKS_XLA_LOOKUP_H_
#define AUTOTUNE_FRAMEWORKS_XLA_LOOKUP_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/frameworks/host.h"
#include "autotune/frameworks/xla/call.h"

namespace autotune::xla {

// A key that cannot be answered fails alone, in its entry. The host and the request must outlive
// the lookup. Not thread-safe.
class Lookup {
 public:
  Lookup(FrameworkHost& host, const v1::LookupXlaRequest& request);

  // Returns the constraints that a request stands for, with those that its format implies.
  static v1::Constraints ConstraintsOf(const v1::LookupXlaRequest& request);

  // Finds the problem of each key, and of each call in the request's module.
  absl::Status Start();
  // Returns about how much memory the lookup holds once it has started.
  size_t MemoryBytes() const;

  // A batch is the problems that have one target and no answers yet.
  bool HasBatch() const { return !batches_.empty(); }
  void NextBatch() { batches_.erase(batches_.begin()); }
  // `Request` is v1::LookupRequest or v1::TuneRequest.
  template <typename Request>
  Request BatchRequest() const {
    const std::vector<Item*>& items = batches_.begin()->second;
    Request request;
    for (const Item* item : items) *request.add_problems() = item->problem->proto();
    *request.mutable_target() = items.front()->target;
    *request.mutable_constraints() = constraints_;
    if (const std::optional<uint64_t> bytes = items.front()->workspace_bytes)
      request.mutable_constraints()->set_max_workspace_bytes(*bytes);
    *request.mutable_search() = request_.search();
    request.set_build_id(request_.build_id());
    return request;
  }
  // `index` counts the problems of the batch's request.
  void SetAnswer(int index, const v1::Answer& answer);

  // Lets XLA's reports stand in for misses, and writes the results in the request's format.
  absl::StatusOr<v1::LookupXlaResponse> Finish(const std::function<bool()>& caller_is_gone);

 private:
  // An Item is one entry of the response, with what is known about its key.
  struct Item {
    v1::LookupXlaResponse::Entry* entry = nullptr;
    std::string name;
    Call call;
    std::optional<Problem> problem;
    v1::Target target;
    // This lists the library's versions that the daemon knows, if the key names another.
    std::string mismatch;
    // XLA is told to give this workspace to a matmul that may have any algorithm.
    std::optional<uint64_t> workspace_bytes;
  };

  static void Fail(Item& item, const absl::Status& status);
  v1::XlaKey Filed(const v1::XlaKey& key) const;
  absl::Status AddReportedFusions();
  absl::Status AddProgram();
  absl::Status Place(Item& item, bool from_module);
  absl::StatusOr<std::string> OwnDeviceString();
  bool WithinLimit(const v1::XlaResult::Gemm& gemm) const;
  bool MayServe(const Item& item, const v1::XlaBackendConfig& config);
  absl::Status ConsiderReports(Item& item);
  absl::Status Freeze();
  void Present(Item& item, const std::string& module_config) const;

  FrameworkHost& host_;
  const v1::LookupXlaRequest& request_;
  const v1::Constraints constraints_ = ConstraintsOf(request_);
  std::vector<v1::DeviceStatus> models_;
  v1::LookupXlaResponse response_;
  std::vector<Item> items_;
  bool has_more_fusions_ = false;
  // This holds the backend_config of each of the module's calls, at the index of its entry.
  std::vector<std::string> configs_;
  // The items that have no answer yet are grouped by their target.
  std::map<std::string, std::vector<Item*>> batches_;
};

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_LOOKUP_H_
