#include "autotune/base/json_reader.h"

#include <endian.h>
#include <rapidjson/reader.h>

#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "autotune/base/encoded_fields.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

using Descriptor = google::protobuf::Descriptor;
using Field = google::protobuf::FieldDescriptor;

// Takes a number only in its one plain spelling.
template <typename Number>
std::optional<Number> NumberIn(absl::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  const bool odd_zero = text == "-0" || (std::is_integral_v<Number> && text.size() > 1 &&
                                         text[text[0] == '-' ? 1 : 0] == '0');
  return odd_zero ? std::nullopt : std::optional(value);
}

// Takes the events of RapidJSON's parser. Each method returns false to end the parsing.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the base class only has defaults.
class Encoder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Encoder> {
 public:
  Encoder(const Descriptor& root, std::string& bytes) : root_(root), bytes_(bytes) {}

  static bool Default() { return false; }

  bool StartObject() {
    constexpr size_t kMaxDepth = 32;
    if (frames_.empty()) return Enter(root_, kNowhere);
    const Frame& top = frames_.back();
    if (top.in_map || top.field->message_type() == nullptr || frames_.size() > kMaxDepth)
      return false;
    if (!top.field->is_map())
      return Expects(Field::TYPE_MESSAGE) && Enter(*top.field->message_type(), Open(*top.field));
    if (top.in_list) return false;
    frames_.push_back({.field = top.field, .in_map = true});
    return true;
  }

  bool Key(const char* text, size_t size, bool /*copy*/) {
    Frame& top = frames_.back();
    const absl::string_view name(text, size);
    // The keys of a map must rise, so that none comes twice.
    if (top.in_map) {
      const std::optional<int64_t> earlier = std::exchange(top.key, NumberIn<int64_t>(name));
      return top.key > earlier;
    }
    // The field after the last one is the likeliest.
    const int count = top.type->field_count();
    for (int i = 0, next = top.field != nullptr ? top.field->index() + 1 : 0; i < count;
         ++i, ++next) {
      top.field = top.type->field(next < count ? next : next - count);
      if (absl::string_view(top.field->name()) != name) continue;
      // A oneof is known by its first field.
      const auto* oneof = top.field->containing_oneof();
      const int index = (oneof != nullptr ? oneof->field(0) : top.field)->index();
      const uint64_t before = top.seen;
      return index < 64 && (top.seen |= uint64_t{1} << index) != before;
    }
    return false;
  }

  bool EndObject(size_t /*members*/) {
    if (frames_.back().start != kNowhere) Close(frames_.back().start);
    frames_.pop_back();
    return true;
  }

  bool StartArray() {
    Frame& top = frames_.back();
    return top.field->is_repeated() && !top.field->is_map() && !std::exchange(top.in_list, true);
  }

  bool EndArray(size_t /*elements*/) { return std::exchange(frames_.back().in_list, false); }

  bool Bool(bool value) {
    return Expects(Field::TYPE_BOOL) &&
           PutVarint(*frames_.back().field, std::optional(value ? 1 : 0));
  }

  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    if (!Expects(Field::TYPE_DOUBLE)) return PutInteger({text, size});
    const std::optional<double> value = NumberIn<double>({text, size});
    const uint64_t bits = htole64(std::bit_cast<uint64_t>(value.value_or(0)));
    AppendVarint(TagOf(frames_.back().field->number(), kFixed64), bytes_);
    bytes_.append(reinterpret_cast<const char*>(&bits), sizeof(bits));
    return value.has_value();
  }

  bool String(const char* text, size_t size, bool /*copy*/) {
    const Field& field = *frames_.back().field;
    if (Expects(Field::TYPE_STRING)) {
      AppendDelimited(field.number(), {text, size}, bytes_);
      return IsUtf8({text, size});
    }
    if (!Expects(Field::TYPE_ENUM)) return PutInteger({text, size});
    const auto* value = field.enum_type()->FindValueByName(std::string(text, size));
    return value != nullptr && PutVarint(field, std::optional(value->number()));
  }

 private:
  static constexpr size_t kNowhere = 0;

  // One open object of the text.
  struct Frame {
    const Descriptor* type = nullptr;
    // The next value goes into this field.
    const Field* field = nullptr;
    // The message's fields start here in the bytes.
    size_t start = kNowhere;
    // Each field that has been given has a bit.
    uint64_t seen = 0;
    bool in_list = false;
    bool in_map = false;
    std::optional<int64_t> key;
  };

  bool Enter(const Descriptor& type, size_t start) {
    frames_.push_back({.type = &type, .start = start});
    return type.well_known_type() == Descriptor::WELLKNOWNTYPE_UNSPECIFIED;
  }

  // Starts a message, with one byte for its size. Returns where its fields start.
  size_t Open(const Field& field) {
    AppendDelimited(field.number(), "", bytes_);
    return bytes_.size();
  }

  void Close(size_t start) {
    std::string size;
    AppendVarint(bytes_.size() - start, size);
    bytes_.replace(start - 1, 1, size);
  }

  bool Expects(Field::Type type) const {
    const Frame& top = frames_.back();
    return top.field->type() == type && top.in_list == top.field->is_repeated();
  }

  bool PutVarint(const Field& field, auto value) {
    AppendVarint(TagOf(field.number(), kVarint), bytes_);
    AppendVarint(static_cast<uint64_t>(value.value_or(0)), bytes_);
    return value.has_value();
  }

  bool PutInteger(absl::string_view text) {
    const Frame& top = frames_.back();
    if (Expects(Field::TYPE_INT64)) return PutVarint(*top.field, NumberIn<int64_t>(text));
    if (Expects(Field::TYPE_INT32)) return PutVarint(*top.field, NumberIn<int32_t>(text));
    if (Expects(Field::TYPE_UINT64)) return PutVarint(*top.field, NumberIn<uint64_t>(text));
    // What is left is an entry of a map of integers, or a wrapped integer.
    const Descriptor* type = top.field->message_type();
    if (type == nullptr) return false;
    const size_t start = Open(*top.field);
    const bool taken = top.in_map
                           ? type->field(0)->type() == Field::TYPE_INT64 &&
                                 type->field(1)->type() == Field::TYPE_INT64 &&
                                 PutVarint(*type->field(0), top.key) &&
                                 PutVarint(*type->field(1), NumberIn<int64_t>(text))
                           : Expects(Field::TYPE_MESSAGE) &&
                                 type->well_known_type() == Descriptor::WELLKNOWNTYPE_UINT64VALUE &&
                                 PutVarint(*type->field(0), NumberIn<uint64_t>(text));
    Close(start);
    return taken;
  }

  const Descriptor& root_;
  std::string& bytes_;
  absl::InlinedVector<Frame, 8> frames_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

bool ReadUsualJson(absl::string_view json, const Descriptor& type, std::string& bytes) {
  bytes.clear();
  // The parser would stop at a zero byte.
  if (json.empty() || json.front() != '{' || json.find('\0') != absl::string_view::npos)
    return false;
  bytes.reserve(json.size() / 2);
  Encoder encoder(type, bytes);
  std::string text(json);
  rapidjson::InsituStringStream stream(text.data());
  return !rapidjson::Reader()
              .Parse<rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag>(stream,
                                                                                          encoder)
              .IsError();
}

}  // namespace autotune
