// A file system for SQLite that keeps a checksum in the last bytes of each page of a database.
//
// A record's own checksum cannot tell that an index has lost it, or points to an older one. The
// write-ahead log is left alone: SQLite checksums its frames itself, before they come here.
#ifndef STORAGE_SQLITE_CHECKED_PAGES_H_
#define STORAGE_SQLITE_CHECKED_PAGES_H_

#include <cstdint>
#include <string>

namespace autotune::sqlite {

inline constexpr int kPageBytes = 4096;
// The database must reserve these bytes of each page before its first write.
inline constexpr int kPageChecksumBytes = 8;

// Returns whether a page that was read unchecked matches its checksum. Pages count from 1.
bool IsSoundPage(const std::string& bytes, int64_t number);

// Returns the file system's name for sqlite3_open_v2. A damaged page reads as SQLITE_IOERR_DATA.
const char* CheckedPagesVfs();

}  // namespace autotune::sqlite

#endif  // STORAGE_SQLITE_CHECKED_PAGES_H_
