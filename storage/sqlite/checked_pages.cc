#include "storage/sqlite/checked_pages.h"

#include <endian.h>
#include <farmhash.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace autotune::sqlite {
namespace {

using Page = std::array<char, kPageBytes>;
constexpr int kContentBytes = kPageBytes - kPageChecksumBytes;

// The offset counts, so that a page in the wrong place is noticed. A fingerprint never changes.
uint64_t ChecksumOf(const Page& page, sqlite3_int64 offset) {
  return htole64(util::Fingerprint64(page.data(), kContentBytes) + offset);
}

// A page that was never written is all zeros, and SQLite refuses it where it needs contents.
bool IsSound(const Page& page, sqlite3_int64 offset) {
  const uint64_t checksum = ChecksumOf(page, offset);
  return std::memcmp(&page[kContentBytes], &checksum, sizeof(checksum)) == 0 || page == Page{};
}

// The file of the default file system lies right after ours.
sqlite3_file* Inner(sqlite3_file* file) { return file + 1; }

template <auto kMethod, typename... Arguments>
auto OnInnerFile(sqlite3_file* file, Arguments... arguments) {
  return (Inner(file)->pMethods->*kMethod)(Inner(file), arguments...);
}

int ReadChecked(sqlite3_file* file, void* out, int size, sqlite3_int64 offset) {
  // SQLite peeks at the header without a lock, so the rest of that page may be half written.
  constexpr int kHeaderBytes = 100;
  constexpr auto kRead = &sqlite3_io_methods::xRead;
  if (offset + size <= kHeaderBytes) return OnInnerFile<kRead>(file, out, size, offset);
  int code = SQLITE_OK;
  for (sqlite3_int64 start = offset - offset % kPageBytes; start < offset + size;
       start += kPageBytes) {
    Page page;
    code = OnInnerFile<kRead>(file, page.data(), kPageBytes, start);
    if (code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ) return code;
    if (!IsSound(page, start)) return SQLITE_IOERR_DATA;
    const sqlite3_int64 first = std::max(start, offset);
    std::memcpy(static_cast<char*>(out) + (first - offset), &page[first - start],
                std::min(start + kPageBytes, offset + size) - first);
  }
  return code;
}

int WriteChecked(sqlite3_file* file, const void* in, int size, sqlite3_int64 offset) {
  if (size != kPageBytes || offset % kPageBytes != 0) return SQLITE_IOERR_WRITE;
  Page page;
  std::memcpy(page.data(), in, kContentBytes);
  const uint64_t checksum = ChecksumOf(page, offset);
  std::memcpy(&page[kContentBytes], &checksum, sizeof(checksum));
  return OnInnerFile<&sqlite3_io_methods::xWrite>(file, page.data(), size, offset);
}

// Version 2 has no memory mapping, which would go around the check.
constexpr sqlite3_io_methods kCheckedMethods = {
    2,
    OnInnerFile<&sqlite3_io_methods::xClose>,
    ReadChecked,
    WriteChecked,
    OnInnerFile<&sqlite3_io_methods::xTruncate>,
    OnInnerFile<&sqlite3_io_methods::xSync>,
    OnInnerFile<&sqlite3_io_methods::xFileSize>,
    OnInnerFile<&sqlite3_io_methods::xLock>,
    OnInnerFile<&sqlite3_io_methods::xUnlock>,
    OnInnerFile<&sqlite3_io_methods::xCheckReservedLock>,
    OnInnerFile<&sqlite3_io_methods::xFileControl>,
    OnInnerFile<&sqlite3_io_methods::xSectorSize>,
    OnInnerFile<&sqlite3_io_methods::xDeviceCharacteristics>,
    OnInnerFile<&sqlite3_io_methods::xShmMap>,
    OnInnerFile<&sqlite3_io_methods::xShmLock>,
    OnInnerFile<&sqlite3_io_methods::xShmBarrier>,
    OnInnerFile<&sqlite3_io_methods::xShmUnmap>};

int OpenChecked(sqlite3_vfs* /*self*/, const char* name, sqlite3_file* file, int flags, int* out) {
  sqlite3_vfs* const inner = sqlite3_vfs_find(nullptr);
  if ((flags & SQLITE_OPEN_MAIN_DB) == 0) return inner->xOpen(inner, name, file, flags, out);
  const int code = inner->xOpen(inner, name, Inner(file), flags, out);
  file->pMethods = Inner(file)->pMethods != nullptr ? &kCheckedMethods : nullptr;
  return code;
}

int DeleteFile(sqlite3_vfs* /*self*/, const char* name, int sync_folder) {
  sqlite3_vfs* const inner = sqlite3_vfs_find(nullptr);
  return inner->xDelete(inner, name, sync_folder);
}

}  // namespace

bool IsSoundPage(const std::string& bytes, int64_t number) {
  Page page{};
  return bytes.copy(page.data(), page.size()) == page.size() &&
         IsSound(page, (number - 1) * kPageBytes);
}

const char* CheckedPagesVfs() {
  static sqlite3_vfs vfs = [] {
    sqlite3_vfs copy = *sqlite3_vfs_find("unix");
    copy.zName = "autotuned-checked-pages";
    copy.szOsFile += sizeof(sqlite3_file);
    copy.xOpen = OpenChecked;
    copy.xDelete = DeleteFile;
    return copy;
  }();
  [[maybe_unused]] static const int registered = sqlite3_vfs_register(&vfs, /*makeDflt=*/0);
  return vfs.zName;
}

}  // namespace autotune::sqlite
