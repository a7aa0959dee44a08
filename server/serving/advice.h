// Tunes the equivalent forms of one convolution, like any other problems, and ranks them.
#ifndef SERVER_SERVING_ADVICE_H_
#define SERVER_SERVING_ADVICE_H_

#include "autotune/v1/service.pb.h"
#include "server/serving/answerer.h"

namespace autotune {

NewStream<v1::AdviseEvent> Advise(Answerer& answerer, const Fleet& fleet,
                                  const v1::AdviseRequest& request, const Caller& caller);

}  // namespace autotune

#endif  // SERVER_SERVING_ADVICE_H_
