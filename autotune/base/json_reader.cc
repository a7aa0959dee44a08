#include "autotune/base/json_reader.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

namespace autotune {
namespace {

using Field = google::protobuf::FieldDescriptor;
using Message = google::protobuf::Message;

template <typename Integer>
bool ParseDigits(const std::string& text, Integer& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() &&
         (text.size() == 1 || (text[0] != '0' && !text.starts_with("-0")));
}

// Takes the events of nlohmann's parser. Each method returns false to end the parsing.
// NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
class MessageFiller {
 public:
  explicit MessageFiller(Message& root) : root_(root) {}

  bool start_object(size_t /*size*/) {
    constexpr size_t kMaxDepth = 32;
    if (frames_.empty()) return Enter(root_);
    Frame& top = frames_.back();
    if (top.field == nullptr || top.field->message_type() == nullptr || frames_.size() > kMaxDepth)
      return false;
    if (top.field->is_map()) {
      if (top.in_list) return false;
      frames_.push_back({.message = top.message, .map = top.field});
      return true;
    }
    return top.in_list == top.field->is_repeated() && Enter(Inner(top));
  }

  bool key(std::string& name) {
    Frame& top = frames_.back();
    if (top.map != nullptr) return AddEntry(name);
    top.field = top.message->GetDescriptor()->FindFieldByName(name);
    if (top.field == nullptr) return false;
    // A oneof is known by the negative of its number.
    const auto* oneof = top.field->real_containing_oneof();
    return IsFirst(oneof != nullptr ? -1 - oneof->index() : top.field->index());
  }

  bool end_object() {
    frames_.pop_back();
    seen_.erase(std::ranges::find(seen_, frames_.size() + 1, &Seen::first), seen_.end());
    return true;
  }

  bool start_array(size_t /*size*/) {
    if (frames_.empty()) return false;
    Frame& top = frames_.back();
    return top.field->is_repeated() && !top.field->is_map() && !std::exchange(top.in_list, true);
  }

  bool end_array() { return std::exchange(frames_.back().in_list, false); }

  bool boolean(bool value) {
    return Expects(Field::CPPTYPE_BOOL) && Put(&Reflection::SetBool, &Reflection::AddBool, value);
  }

  bool number_integer(int64_t value) { return PutInteger(value); }
  bool number_unsigned(uint64_t value) { return PutInteger(value); }
  bool number_float(double value, const std::string& /*text*/) {
    return Expects(Field::CPPTYPE_DOUBLE) &&
           Put(&Reflection::SetDouble, &Reflection::AddDouble, value);
  }

  bool string(std::string& text) {
    if (Expects(Field::CPPTYPE_STRING)) {
      const Frame& top = frames_.back();
      if (top.field->type() == Field::TYPE_BYTES) return false;
      const Reflection& reflection = *top.message->GetReflection();
      top.in_list ? reflection.AddString(top.message, top.field, text)
                  : reflection.SetString(top.message, top.field, text);
      return true;
    }
    if (Expects(Field::CPPTYPE_ENUM)) {
      const auto* value = frames_.back().field->enum_type()->FindValueByName(text);
      return value != nullptr &&
             Put(&Reflection::SetEnumValue, &Reflection::AddEnumValue, value->number());
    }
    if (Expects(Field::CPPTYPE_MESSAGE)) return PutWrapped(text);
    return !Expects(Field::CPPTYPE_DOUBLE) && PutDigits(text);
  }

  bool null() { return false; }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    return false;
  }

 private:
  using Reflection = google::protobuf::Reflection;
  // One open object of the text.
  struct Frame {
    // The next value goes into this field. In a map, that is the value of the newest entry.
    Message* message;
    const Field* field = nullptr;
    bool in_list = false;
    // Both are set if the object is a map.
    const Field* map = nullptr;
    Message* owner = message;
  };
  // A field or a map's key that has been given, with the depth of its object.
  using Seen = std::pair<size_t, int64_t>;

  bool Enter(Message& message) {
    frames_.push_back({.message = &message});
    return message.GetDescriptor()->well_known_type() ==
           google::protobuf::Descriptor::WELLKNOWNTYPE_UNSPECIFIED;
  }

  static Message& Inner(const Frame& top) {
    const Reflection& reflection = *top.message->GetReflection();
    return top.in_list ? *reflection.AddMessage(top.message, top.field)
                       : *reflection.MutableMessage(top.message, top.field);
  }

  bool IsFirst(int64_t name) {
    constexpr size_t kMostOpenNames = 256;
    const Seen seen(frames_.size(), name);
    if (seen_.size() == kMostOpenNames || std::ranges::count(seen_, seen) > 0) return false;
    seen_.push_back(seen);
    return true;
  }

  bool AddEntry(const std::string& name) {
    Frame& top = frames_.back();
    int64_t number = 0;
    if (!ParseDigits(name, number) || !IsFirst(number)) return false;
    top.message = top.owner->GetReflection()->AddMessage(top.owner, top.map);
    top.field = top.map->message_type()->map_key();
    const bool taken = PutInteger(number);
    top.field = top.map->message_type()->map_value();
    return taken;
  }

  bool Expects(Field::CppType type) const {
    return !frames_.empty() && frames_.back().field->cpp_type() == type &&
           frames_.back().in_list == frames_.back().field->is_repeated();
  }

  template <typename Value>
  using Setter = void (Reflection::*)(Message*, const Field*, Value) const;
  template <typename Value>
  bool Put(Setter<Value> set, Setter<Value> add, auto value) {
    const Frame& top = frames_.back();
    (top.message->GetReflection()->*(top.in_list ? add : set))(top.message, top.field,
                                                               static_cast<Value>(value));
    return true;
  }

  bool PutInteger(auto value) {
    if (Expects(Field::CPPTYPE_INT64))
      return std::in_range<int64_t>(value) &&
             Put(&Reflection::SetInt64, &Reflection::AddInt64, value);
    if (Expects(Field::CPPTYPE_INT32))
      return std::in_range<int32_t>(value) &&
             Put(&Reflection::SetInt32, &Reflection::AddInt32, value);
    if (Expects(Field::CPPTYPE_UINT64))
      return std::in_range<uint64_t>(value) &&
             Put(&Reflection::SetUInt64, &Reflection::AddUInt64, value);
    return Expects(Field::CPPTYPE_DOUBLE) && std::in_range<int32_t>(value) &&
           Put(&Reflection::SetDouble, &Reflection::AddDouble, value);
  }

  bool PutDigits(const std::string& text) {
    if (uint64_t value = 0; ParseDigits(text, value)) return PutInteger(value);
    int64_t value = 0;
    return ParseDigits(text, value) && PutInteger(value);
  }

  bool PutWrapped(const std::string& text) {
    if (frames_.back().field->message_type()->well_known_type() !=
        google::protobuf::Descriptor::WELLKNOWNTYPE_UINT64VALUE)
      return false;
    Message& wrapper = Inner(frames_.back());
    frames_.push_back({.message = &wrapper, .field = wrapper.GetDescriptor()->field(0)});
    const bool taken = PutDigits(text);
    frames_.pop_back();
    return taken;
  }

  Message& root_;
  std::vector<Frame> frames_;
  std::vector<Seen> seen_;
};
// NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

}  // namespace

bool ReadUsualJson(absl::string_view json, Message& message) {
  message.Clear();
  MessageFiller filler(message);
  // nlohmann's parser would pass over a byte order mark, and stop at a zero byte.
  return !json.empty() && json.front() == '{' && json.find('\0') == absl::string_view::npos &&
         nlohmann::json::sax_parse(json.data(), json.data() + json.size(), &filler);
}

}  // namespace autotune
