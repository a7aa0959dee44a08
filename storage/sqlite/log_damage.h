// Finds the damage to a write-ahead log that SQLite passes over in silence.
#ifndef STORAGE_SQLITE_LOG_DAMAGE_H_
#define STORAGE_SQLITE_LOG_DAMAGE_H_

#include <string>

namespace autotune::sqlite {

// SQLite ends a log at the first frame that fails its checksum, as it must after a power cut. This
// returns whether that would drop a transaction that had been committed. Call it before anything
// opens the database at `path`.
bool LogHasLostCommits(const std::string& path);

}  // namespace autotune::sqlite

#endif  // STORAGE_SQLITE_LOG_DAMAGE_H_
