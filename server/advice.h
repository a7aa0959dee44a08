#ifndef AUTOTUNE_SERVER_ADVICE_H_
#define AUTOTUNE_SERVER_ADVICE_H_

#include "absl/status/status.h"
#include "autotune/v1/service.pb.h"
#include "server/tuner.h"

namespace autotune {

// Tunes the equivalent forms of one convolution, as any other problems, and ranks them.
absl::Status Advise(Tuner& tuner, const Fleet& fleet, const v1::AdviseRequest& request,
                    const Caller<v1::AdviseEvent>& caller);

}  // namespace autotune

#endif  // AUTOTUNE_SERVER_ADVICE_H_
