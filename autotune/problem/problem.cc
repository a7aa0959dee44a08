#include "autotune/problem/problem.h"

#include "autotune/base/status.h"
#include "autotune/base/unknown_fields.h"

namespace autotune {

absl::StatusOr<Problem> Problem::Create(const v1::Problem& description) {
  if (description.name().size() > kMaxNameBytes) {
    return Invalid("the name is longer than the limit of ", kMaxNameBytes, " bytes");
  }
  const Operation* operation = OperationOf(description);
  if (operation == nullptr)
    return Invalid("the problem holds no convolution, matmul or row_major_matmul");
  Problem problem(*operation);
  problem.proto_.set_name(description.name());
  RETURN_IF_ERROR(operation->Canonicalize(description, problem.proto_));
  // A field from a newer client would be left out of the key, and so get another problem's answer.
  if (HasUnknownFields(description)) {
    return Invalid("the problem has fields that this version does not know; upgrade the daemon");
  }
  problem.proto_.set_key(operation->Key(problem.proto_));
  return problem;
}

}  // namespace autotune
