// The server's end of the call behind `export --format tunableop`. The adapter in
// autotune/frameworks/torch does the work, and service.proto has the contract. Thread-safe.
#ifndef SERVER_RPC_TORCH_CALLS_H_
#define SERVER_RPC_TORCH_CALLS_H_

#include "server/serving/offers.h"

namespace autotune {

absl::StatusOr<v1::OfferList> ListOffers(Store& store, Committer& committer, const Fleet& fleet,
                                         const v1::ListOffersRequest& request);

}  // namespace autotune

#endif  // SERVER_RPC_TORCH_CALLS_H_
