// Turns JSON of the usual form into an encoded message, twenty times as fast as Protocol Buffers
// 3.21, whose parser describes every type anew for each call. Only json.cc should use it. It is
// thread-safe.
#ifndef AUTOTUNE_BASE_JSON_READER_H_
#define AUTOTUNE_BASE_JSON_READER_H_

#include <google/protobuf/descriptor.h>

#include <string>

#include "absl/strings/string_view.h"

namespace autotune {

// Sets `bytes`. Returns false for anything that ToJson would not have written, apart from spaces
// and the order of fields. Only the library's parser can then judge the text.
bool ReadUsualJson(absl::string_view json, const google::protobuf::Descriptor& type,
                   std::string& bytes);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_JSON_READER_H_
