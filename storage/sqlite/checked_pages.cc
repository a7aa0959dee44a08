#include "storage/sqlite/checked_pages.h"

#include <endian.h>
#include <farmhash.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "storage/sqlite/log_format.h"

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

Page Stamped(const void* contents, sqlite3_int64 offset) {
  Page page;
  std::memcpy(page.data(), contents, kContentBytes);
  const uint64_t checksum = ChecksumOf(page, offset);
  std::memcpy(&page[kContentBytes], &checksum, sizeof(checksum));
  return page;
}

int WriteChecked(sqlite3_file* file, const void* in, int size, sqlite3_int64 offset) {
  if (size != kPageBytes || offset % kPageBytes != 0) return SQLITE_IOERR_WRITE;
  const Page page = Stamped(in, offset);
  return OnInnerFile<&sqlite3_io_methods::xWrite>(file, page.data(), size, offset);
}

// Plain SQLite copies the log's pages into the file as they are, even if it only reads. So they get
// their checksums in the log. The frame's own sum covers its page and the sum before it, so that is
// made again. SQLite reads the sums back from the file whenever it checks them.
int WriteToLog(sqlite3_file* file, const void* in, int size, sqlite3_int64 offset) {
  constexpr auto kRead = &sqlite3_io_methods::xRead;
  constexpr auto kWrite = &sqlite3_io_methods::xWrite;
  constexpr int64_t kFrameHeaderBytes = offsetof(Frame, page);
  // SQLite writes a frame's header, and then its page.
  if (size != kPageBytes) return OnInnerFile<kWrite>(file, in, size, offset);
  const int64_t start = offset - kFrameHeaderBytes;
  const int64_t sum_before = start == sizeof(LogHeader)
                                 ? offsetof(LogHeader, checksum)
                                 : start - sizeof(Frame) + offsetof(Frame, checksum);
  Frame frame;  // NOLINT(*-member-init): all of it is filled in below.
  Pair before{};
  int code = OnInnerFile<kRead>(file, static_cast<void*>(&frame), kFrameHeaderBytes, start);
  if (code == SQLITE_OK)
    code = OnInnerFile<kRead>(file, static_cast<void*>(&before), sizeof(before), sum_before);
  if (code != SQLITE_OK) return SQLITE_IOERR_WRITE;
  const Page page = Stamped(in, (int64_t{be32toh(frame.fields[0])} - 1) * kPageBytes);
  std::memcpy(frame.page.data(), page.data(), page.size());
  frame.checksum = Summed(Summed(before, frame.fields), frame.page);
  return OnInnerFile<kWrite>(file, static_cast<const void*>(&frame), sizeof(frame), start);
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

constexpr sqlite3_io_methods kLogMethods = [] {
  sqlite3_io_methods methods = kCheckedMethods;
  methods.xRead = OnInnerFile<&sqlite3_io_methods::xRead>;
  methods.xWrite = WriteToLog;
  return methods;
}();

int OpenChecked(sqlite3_vfs* /*self*/, const char* name, sqlite3_file* file, int flags, int* out) {
  sqlite3_vfs* const inner = sqlite3_vfs_find(nullptr);
  const bool log = (flags & SQLITE_OPEN_WAL) != 0;
  if ((flags & SQLITE_OPEN_MAIN_DB) == 0 && !log)
    return inner->xOpen(inner, name, file, flags, out);
  const int code = inner->xOpen(inner, name, Inner(file), flags, out);
  file->pMethods = Inner(file)->pMethods == nullptr ? nullptr
                   : log                            ? &kLogMethods
                                                    : &kCheckedMethods;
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
