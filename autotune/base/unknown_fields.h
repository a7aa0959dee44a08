// Detects whether a message, or one within it, has fields of a later release.
#ifndef AUTOTUNE_BASE_UNKNOWN_FIELDS_H_
#define AUTOTUNE_BASE_UNKNOWN_FIELDS_H_

namespace autotune {

template <typename Message>
bool HasUnknownFields(const Message& message) {
  Message known = message;
  known.DiscardUnknownFields();
  return known.ByteSizeLong() != message.ByteSizeLong();
}

}  // namespace autotune

#endif  // AUTOTUNE_BASE_UNKNOWN_FIELDS_H_
