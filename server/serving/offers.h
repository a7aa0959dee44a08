#ifndef SERVER_SERVING_OFFERS_H_
#define SERVER_SERVING_OFFERS_H_

#include "absl/status/statusor.h"
#include "autotune/v1/service.pb.h"
#include "server/devices/fleet.h"
#include "server/monitor.h"
#include "storage/committer.h"

namespace autotune {

// As in service.proto. A device or a version that the daemon does not know gives an empty list.
absl::StatusOr<v1::OfferList> ListOffers(Store& store, Committer& committer, const Fleet& fleet,
                                         const v1::ListOffersRequest& request);

absl::StatusOr<v1::OfferList> LookupOffers(Store& store, Committer& committer, const Fleet& fleet,
                                           Monitor& monitor,
                                           const v1::LookupOffersRequest& request);

}  // namespace autotune

#endif  // SERVER_SERVING_OFFERS_H_
