// Parses the text of one HLO instruction, as far as library calls need it.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_INSTRUCTION_H_
#define AUTOTUNE_FRAMEWORKS_XLA_INSTRUCTION_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace autotune::xla {

inline constexpr int kMaxNesting = 64;
inline constexpr int kMaxRank = 32;

struct Shape {
  std::string type;
  std::vector<int64_t> sizes;
  std::vector<int64_t> minor_to_major;

  // Returns text such as "f16[8,64]{1,0}".
  std::string ToString() const;
};

// Parses an array's shape. One without a layout is row-major.
absl::StatusOr<Shape> ParseShape(absl::string_view text);

// Returns the value of the attribute `key`, or "" if there is none.
template <typename Text>
absl::string_view ValueOf(const std::vector<std::pair<Text, Text>>& attributes,
                          absl::string_view key) {
  for (const auto& [name, value] : attributes) {
    if (name == key) return value;
  }
  return {};
}

// An Instruction points into the parsed text, which must outlive it.
struct Instruction {
  struct Operand {
    // Either may be empty.
    absl::string_view shape;
    absl::string_view name;
  };

  // The name is empty in a key.
  absl::string_view name;
  absl::string_view shape;
  absl::string_view opcode;
  std::vector<Operand> operands;
  std::vector<std::pair<absl::string_view, absl::string_view>> attributes;
  // This is the text after the last attribute.
  absl::string_view rest;

  absl::string_view Attribute(absl::string_view key) const { return ValueOf(attributes, key); }
};

enum class Depth : uint8_t { kNameAndShape, kEverything };
absl::StatusOr<Instruction> ParseInstruction(absl::string_view text,
                                             Depth depth = Depth::kEverything);

// Returns the elements of a tuple's shape, or the one shape of an array.
absl::StatusOr<std::vector<Shape>> ParseShapes(absl::string_view text);

// Returns the text of one element of a tuple's shape, or "" if there is no such element.
absl::string_view TupleElement(absl::string_view shape, size_t index);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_INSTRUCTION_H_
