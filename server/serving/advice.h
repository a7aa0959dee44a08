#ifndef SERVER_SERVING_ADVICE_H_
#define SERVER_SERVING_ADVICE_H_

#include "absl/status/status.h"
#include "autotune/v1/service.pb.h"
#include "server/serving/answerer.h"

namespace autotune {

// Tunes the equivalent forms of one convolution, as any other problems, and ranks them.
absl::Status Advise(Answerer& answerer, const Fleet& fleet, const v1::AdviseRequest& request,
                    const Caller<v1::AdviseEvent>& caller);

}  // namespace autotune

#endif  // SERVER_SERVING_ADVICE_H_
