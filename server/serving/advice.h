#ifndef SERVER_SERVING_ADVICE_H_
#define SERVER_SERVING_ADVICE_H_

#include "autotune/v1/service.pb.h"
#include "server/serving/answerer.h"

namespace autotune {

// Tunes the equivalent forms of one convolution, as any other problems, and ranks them.
NewStream<v1::AdviseEvent> Advise(Answerer& answerer, const Fleet& fleet,
                                  const v1::AdviseRequest& request, const Caller& caller);

}  // namespace autotune

#endif  // SERVER_SERVING_ADVICE_H_
