// Serves offers, which are the stored algorithms that suit the calls of a program.
//
// service.proto has the contracts. A device or a version that the daemon does not know gives an
// empty list. Both functions are thread-safe.
#ifndef SERVER_SERVING_OFFERS_H_
#define SERVER_SERVING_OFFERS_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/v1/service.pb.h"
#include "server/devices/fleet.h"
#include "server/monitor.h"
#include "storage/committer.h"

namespace autotune {

// Describes how a framework's adapter turns results into the offers of one list.
struct OfferFormat {
  // A build's reply is stored under this text.
  std::string subject;
  std::function<std::vector<v1::Offer>(const ScopedProblem&, const v1::TuningResult&,
                                       const RuleSet&)>
      offers_of;
  // Sorts the offers of all results, and removes those that conflict.
  std::function<void(std::vector<v1::Offer>&)> settle;
};

// Returns the offers of the most used results. The request must name one library.
absl::StatusOr<v1::OfferList> ListAllOffers(Store& store, Committer& committer, const Fleet& fleet,
                                            const v1::ListOffersRequest& request,
                                            const OfferFormat& format);

// Returns the offers for one call of a running program.
absl::StatusOr<v1::OfferList> LookupOffers(Store& store, Committer& committer, const Fleet& fleet,
                                           Monitor& monitor,
                                           const v1::LookupOffersRequest& request);

}  // namespace autotune

#endif  // SERVER_SERVING_OFFERS_H_
