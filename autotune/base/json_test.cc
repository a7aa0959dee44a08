// Holds the writer and the reader against those of Protocol Buffers, on messages made at random.
#include "autotune/base/json.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "autotune/base/json_reader.h"
#include "autotune/v1/admin.pb.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

namespace pb = google::protobuf;

// Protocol Buffers 26 renamed the option.
void SetPrintsDefaults(auto& options, bool value) {
  if constexpr (requires { options.always_print_fields_with_no_presence; }) {
    options.always_print_fields_with_no_presence = value;
  } else {
    options.always_print_primitive_fields = value;
  }
}

std::string LibrarysJson(const pb::Message& message, JsonDefaults defaults) {
  pb::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  SetPrintsDefaults(options, defaults == JsonDefaults::kPrint);
  std::string json;
  EXPECT_TRUE(pb::util::MessageToJsonString(message, &json, options).ok());
  return json;
}

template <typename Value>
Value AnyOf(std::initializer_list<Value> values, std::mt19937& random) {
  return values.begin()[random() % values.size()];
}

// NOLINTNEXTLINE(misc-no-recursion): the protos have no cycles.
void Fill(pb::Message& message, std::mt19937& random) {
  const pb::Reflection& reflection = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const pb::FieldDescriptor* field = message.GetDescriptor()->field(i);
    // A map may not have a key twice, and an Any must name a type.
    const bool many = field->is_repeated() && !field->is_map();
    const bool is_own = field->message_type() == nullptr || field->name() == "workspace_size" ||
                        field->message_type()->file()->package() != "google.protobuf";
    for (auto left = random() % (many ? 3 : 2); is_own && left > 0; --left) {
#define AUTOTUNE_PUT(Type, ...)                                              \
  field->is_repeated() ? reflection.Add##Type(&message, field, __VA_ARGS__)  \
                       : reflection.Set##Type(&message, field, __VA_ARGS__); \
  break
      switch (field->cpp_type()) {
        case pb::FieldDescriptor::CPPTYPE_INT32:
          AUTOTUNE_PUT(Int32, AnyOf({0, 7, INT32_MIN}, random));
        case pb::FieldDescriptor::CPPTYPE_INT64:
          AUTOTUNE_PUT(Int64, AnyOf<int64_t>({0, -3, 12, INT64_MAX, INT64_MIN}, random));
        case pb::FieldDescriptor::CPPTYPE_UINT64:
          AUTOTUNE_PUT(UInt64, AnyOf<uint64_t>({0, UINT64_MAX}, random));
        case pb::FieldDescriptor::CPPTYPE_DOUBLE:
          AUTOTUNE_PUT(Double, AnyOf({0.0, 2.0, 0.1, 1.0 / 3, -1e-9, 1e22, HUGE_VAL}, random));
        case pb::FieldDescriptor::CPPTYPE_BOOL:
          AUTOTUNE_PUT(Bool, random() % 2 == 0);
        case pb::FieldDescriptor::CPPTYPE_ENUM:
          AUTOTUNE_PUT(EnumValue, AnyOf({0, 1, 1, 1, 99}, random));
        case pb::FieldDescriptor::CPPTYPE_STRING:
          AUTOTUNE_PUT(String, AnyOf({"", "a=1 b", "12", "<\"\\\n\x1b", "é\xe2\x80\xa8"}, random));
        case pb::FieldDescriptor::CPPTYPE_MESSAGE:
          Fill(field->is_repeated() ? *reflection.AddMessage(&message, field)
                                    : *reflection.MutableMessage(&message, field),
               random);
          break;
        default:
          break;
      }
#undef AUTOTUNE_PUT
    }
  }
}

// NOLINTBEGIN(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): the tests are seeded.
TEST(Json, IsWrittenAsTheLibraryWritesIt) {
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    v1::Explanation message;
    Fill(message, random);
    EXPECT_EQ(nlohmann::json::parse(ToJson(message, JsonDefaults::kOmit)),
              nlohmann::json::parse(LibrarysJson(message, JsonDefaults::kOmit)));
    EXPECT_EQ(nlohmann::json::parse(ToJson(message)),
              nlohmann::json::parse(LibrarysJson(message, JsonDefaults::kPrint)));
  }
}

TEST(Json, TheProtosHaveNoTypeThatTheWriterLacks) {
  using Field = pb::FieldDescriptor;
  std::vector<const pb::Descriptor*> types;
  for (const pb::FileDescriptor* file :
       {v1::Explanation::descriptor()->file(), v1::LookupRequest::descriptor()->file()}) {
    for (int i = 0; i < file->message_type_count(); ++i) types.push_back(file->message_type(i));
  }
  for (size_t next = 0; next < types.size(); ++next) {
    for (int i = 0; i < types[next]->field_count(); ++i) {
      const Field& field = *types[next]->field(i);
      EXPECT_THAT(field.type(),
                  ::testing::AnyOf(Field::TYPE_INT32, Field::TYPE_UINT32, Field::TYPE_INT64,
                                   Field::TYPE_UINT64, Field::TYPE_BOOL, Field::TYPE_DOUBLE,
                                   Field::TYPE_ENUM, Field::TYPE_MESSAGE, Field::TYPE_STRING,
                                   Field::TYPE_BYTES))
          << field.full_name();
      if (field.message_type() != nullptr && std::ranges::count(types, field.message_type()) == 0)
        types.push_back(field.message_type());
    }
  }
}

TEST(Json, ANegativeZeroKeepsItsSign) {
  v1::Measurement read;
  Must(FromJson(ToJson(Proto<v1::Measurement>("spread_us: -0.0")), read));
  EXPECT_TRUE(std::signbit(read.spread_us()));
}

TEST(Json, AMapsKeysAreInOrderAndNumbersKeepTheirSpelling) {
  const auto kept =
      Proto<v1::Measurement>(R"(time_us: 0.30000000000000004 spread_us: 1e-7 candidate {
      algorithm { tuning_knobs { key: 10 value: 1 } tuning_knobs { key: 2 value: 0 } } })");
  EXPECT_THAT(ToJson(kept, JsonDefaults::kOmit), HasSubstr(R"({"2":"0","10":"1"})"));
  EXPECT_THAT(ToJson(kept, JsonDefaults::kOmit),
              HasSubstr(R"(0.30000000000000004,"spread_us":1e-07)"));
}

TEST(Json, WhatTheQuickReaderTakesTheLibraryReadsAlike) {
  std::mt19937 random(2);
  int taken = 0;
  for (int i = 0; i < 3000; ++i) {
    v1::TuningResult message;
    Fill(message, random);
    std::string json = ToJson(message, JsonDefaults::kOmit);
    // Two texts in three have a piece replaced, or repeated.
    const size_t at = random() % json.size();
    if (i % 3 == 1)
      json.replace(at, random() % 3, AnyOf({"", "0", "-", "[", "]", "{", "}", "\"", ".5"}, random));
    if (i % 3 == 2) json.insert(at, json.substr(at, json.find(',', at) + 1 - at));
    v1::TuningResult quick;
    v1::TuningResult library;
    std::string bytes;
    if (!ReadUsualJson(json, *v1::TuningResult::descriptor(), bytes)) continue;
    ASSERT_TRUE(quick.ParseFromString(bytes)) << json;
    ++taken;
    ASSERT_TRUE(pb::util::JsonStringToMessage(json, &library).ok()) << json;
    EXPECT_TRUE(pb::util::MessageDifferencer::Equals(quick, library)) << json;
  }
  EXPECT_GT(taken, 300);
}
// NOLINTEND(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)

TEST(Json, OtherSpellingsAndFaultsAreLeftToTheLibrary) {
  v1::Problem problem;
  Must(FromJson(R"( {"rowMajorMatmul": {"m": 8.0, "type": "bf16", "n": null}})", problem));
  EXPECT_EQ(problem.row_major_matmul().m(), 8);
  EXPECT_EQ(problem.row_major_matmul().type(), v1::BF16);
  for (const char* json :
       {R"({"matmul": {}, "convolution": {}})", R"({"name": 1})", R"({"nome": ""})",
        R"({"matmul": [{}]})", R"({"count": "1x"})", R"({"count": 01})", R"({"name": "\udc00"})",
        R"({"name": null})", "{} {}"}) {
    std::string bytes;
    EXPECT_FALSE(ReadUsualJson(json, *v1::Problem::descriptor(), bytes)) << json;
  }
  EXPECT_TRUE(Fails(FromJson(R"({"nome": ""})", problem), Code::kInvalidArgument, "nome"));
}

}  // namespace
}  // namespace autotune
