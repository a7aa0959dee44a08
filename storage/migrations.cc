#include "storage/migrations.h"

#include "autotune/frameworks/xla/reports.h"
#include "autotune/records/records.h"

namespace autotune {

void UpgradeRecord(v1::Record& record) {
  if (!record.has_report()) return;
  v1::ForeignResult foreign = xla::ToForeign(record.report());
  *record.mutable_foreign() = std::move(foreign);
  Seal(record);
}

}  // namespace autotune
