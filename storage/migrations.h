// Brings a record that an earlier release stored into the current form.
//
// This is the only part of storage/ that knows a framework: formats 1 and 2 have a kind of record
// for XLA's results alone, which becomes a ForeignResult.
#ifndef STORAGE_MIGRATIONS_H_
#define STORAGE_MIGRATIONS_H_

#include "autotune/v1/record.pb.h"

namespace autotune {

// Converts the record if it is of an earlier form, and then gives it a new checksum. Its subject
// and its rank stay the same, so it keeps its row. Verify the old checksum first.
void UpgradeRecord(v1::Record& record);

}  // namespace autotune

#endif  // STORAGE_MIGRATIONS_H_
