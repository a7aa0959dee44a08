// Reads a message from JSON of the usual form, several times as fast as Protocol Buffers 3.21,
// whose parser describes every type anew for each call. Only json.cc should use it. It is
// thread-safe.
#ifndef AUTOTUNE_BASE_JSON_READER_H_
#define AUTOTUNE_BASE_JSON_READER_H_

#include <google/protobuf/message.h>

#include "absl/strings/string_view.h"

namespace autotune {

// Returns false for anything that ToJson would not have written, apart from spaces and the order of
// fields. The message is then in no useful state, and only the library's parser can judge the text.
bool ReadUsualJson(absl::string_view json, google::protobuf::Message& message);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_JSON_READER_H_
