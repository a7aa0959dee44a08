#include "client/preload/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <ranges>
#include <span>

namespace autotune::preload {
namespace {

uintptr_t PageOf(uintptr_t address) { return address - address % getpagesize(); }

template <typename T>
T* AtAddress(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF holds numbers.
}

std::span<const ElfW(Phdr)> SegmentsOf(const link_map& object) {
  struct Search {
    uintptr_t base;
    std::span<const ElfW(Phdr)> segments;
  } search{object.l_addr};
  dl_iterate_phdr(
      [](dl_phdr_info* each, size_t /*size*/, void* state) {
        Search& wanted = *static_cast<Search*>(state);
        if (each->dlpi_addr != wanted.base) return 0;
        wanted.segments = {each->dlpi_phdr, each->dlpi_phnum};
        return 1;
      },
      &search);
  return search.segments;
}

}  // namespace

std::unique_ptr<Imports> Imports::Of(const char* library) {
  auto imports = std::make_unique<Imports>();
  // The handle is never closed, so the names and the slots stay valid.
  void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  link_map* object = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0) {
    return nullptr;
  }
  uintptr_t end = 0;
  for (const ElfW(Phdr) & segment : SegmentsOf(*object)) {
    const uintptr_t begin = object->l_addr + segment.p_vaddr;
    end = std::max(end, begin + segment.p_memsz);
    if (segment.p_type != PT_GNU_RELRO) continue;
    imports->sealed_begin_ = PageOf(begin);
    imports->sealed_end_ = PageOf(begin + segment.p_memsz);
  }

  // glibc has already added the base to the addresses among these.
  std::map<int64_t, uintptr_t> tags;
  for (const ElfW(Dyn)* tag = object->l_ld; tag->d_tag != DT_NULL; ++tag)
    tags[tag->d_tag] = tag->d_un.d_ptr;
  if (tags[DT_SYMTAB] < object->l_addr) return nullptr;
  for (const auto& [table, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    for (const ElfW(Rela) & relocation :
         std::span(AtAddress<const ElfW(Rela)>(tags[table]), tags[bytes] / sizeof(ElfW(Rela)))) {
      const ElfW(Sym) & symbol =
          AtAddress<ElfW(Sym)>(tags[DT_SYMTAB])[ELF64_R_SYM(relocation.r_info)];
      if (ELF64_ST_TYPE(symbol.st_info) > STT_FUNC || symbol.st_shndx != SHN_UNDEF) continue;
      const std::string_view name = AtAddress<const char>(tags[DT_STRTAB] + symbol.st_name);
      if (!name.starts_with("cu")) continue;
      void** const place = AtAddress<void*>(object->l_addr + relocation.r_offset);
      const auto target = reinterpret_cast<uintptr_t>(*place);
      if (target >= object->l_addr && target < end) return nullptr;
      imports->slots_.emplace(name, Slot{place, *place});
    }
  }
  return imports;
}

bool Imports::Rebind(std::string_view name, void* function) const {
  const auto [first, last] = slots_.equal_range(name);
  for (const Slot& slot : std::ranges::subrange(first, last) | std::views::values) {
    const uintptr_t page = PageOf(reinterpret_cast<uintptr_t>(slot.place));
    const bool sealed = page >= sealed_begin_ && page < sealed_end_;
    if (sealed && mprotect(AtAddress<void>(page), 1, PROT_READ | PROT_WRITE) != 0) return false;
    std::atomic_ref(*slot.place) = function;
    if (sealed) mprotect(AtAddress<void>(page), 1, PROT_READ);
  }
  return first != last;
}

}  // namespace autotune::preload
