#include "backend/cpu/object_code.hpp"

#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "backend/cpu/target.hpp"
#include "core/check.hpp"

namespace isobit::backend::cpu {
namespace {

/// The object may come from the disk cache, so none of its numbers is taken on trust.
void check_object(bool holds) {
  if (!holds) fail<DeviceError>("a CPU kernel's object file is damaged");
}

template <class Record>
const Record& record_at(const std::vector<Record>& list, std::size_t index) {
  check_object(index < list.size());
  return list[index];
}

template <class Record>
std::vector<Record> records(std::string_view object, std::size_t offset, std::size_t bytes) {
  check_object(offset <= object.size() && bytes <= object.size() - offset && bytes % sizeof(Record) == 0);
  std::vector<Record> list(bytes / sizeof(Record));
  std::copy_n(object.data() + offset, bytes, reinterpret_cast<char*>(list.data()));
  return list;
}

bool is_loaded(const Elf64_Shdr& section) {
  return section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_ALLOC) != 0;
}

}  // namespace

ObjectCode::ObjectCode(std::string_view object) {
  const Elf64_Ehdr header = records<Elf64_Ehdr>(object, 0, sizeof(Elf64_Ehdr))[0];
  std::vector<Elf64_Shdr> sections = records<Elf64_Shdr>(object, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));

  std::vector<std::byte> image;
  std::vector<Elf64_Sym> symbols;
  std::size_t loaded_bytes = 0;
  std::string_view names;
  for (Elf64_Shdr& section : sections) {
    if (section.sh_type == SHT_SYMTAB) {
      symbols = records<Elf64_Sym>(object, section.sh_offset, section.sh_size);
      names = object.substr(std::min(record_at(sections, section.sh_link).sh_offset, object.size()));
    }
    if (!is_loaded(section)) continue;
    const std::size_t alignment = std::max<std::size_t>(section.sh_addralign, 1);
    loaded_bytes += std::min(section.sh_size, object.size());
    check_object(std::cmp_less_equal(alignment, image_alignment) && loaded_bytes <= object.size());
    section.sh_addr = (image.size() + alignment - 1) / alignment * alignment;
    image.resize(section.sh_addr);
    const std::vector<std::byte> contents = records<std::byte>(object, section.sh_offset, section.sh_size);
    image.insert(image.end(), contents.begin(), contents.end());
  }

  const auto offset_of = [&](const Elf64_Sym& symbol) {
    if (symbol.st_shndx == SHN_UNDEF) {
      const std::string_view rest = names.substr(std::min<std::size_t>(symbol.st_name, names.size()));
      fail<DeviceError>("a CPU kernel needs the library function {}", rest.substr(0, rest.find('\0')));
    }
    const Elf64_Shdr& section = record_at(sections, symbol.st_shndx);
    check_object(is_loaded(section) && symbol.st_value < section.sh_size);
    return section.sh_addr + symbol.st_value;
  };
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA || !is_loaded(record_at(sections, section.sh_info))) continue;
    const Elf64_Shdr& patched = sections[section.sh_info];
    for (const Elf64_Rela& relocation : records<Elf64_Rela>(object, section.sh_offset, section.sh_size)) {
      check_object(patched.sh_size >= sizeof(std::int32_t) &&
                   relocation.r_offset <= patched.sh_size - sizeof(std::int32_t) &&
                   std::in_range<std::int32_t>(relocation.r_addend));
      const auto symbol = static_cast<std::int64_t>(offset_of(record_at(symbols, ELF64_R_SYM(relocation.r_info))));
      const auto place = static_cast<std::int64_t>(patched.sh_addr + relocation.r_offset);
      const std::uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (!relocate(type, image.data(), place, symbol + relocation.r_addend))
        fail<DeviceError>("a CPU kernel's object file has a relocation of type {} that cannot be applied", type);
    }
  }
  const auto function = std::find_if(symbols.begin(), symbols.end(),
                                     [](const Elf64_Sym& s) { return ELF64_ST_TYPE(s.st_info) == STT_FUNC; });
  expect(function != symbols.end(), "a function in the object file");
  const std::size_t start = offset_of(*function);

  size_ = image.size();
  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail<MemoryError>("out of memory for a kernel's {} bytes of code", size_);
  memory_ = static_cast<std::byte*>(memory);
  std::copy(image.begin(), image.end(), memory_);
  if (mprotect(memory, size_, PROT_READ | PROT_EXEC) != 0) {
    munmap(memory, size_);
    fail<DeviceError>("the system does not let this process run generated code; set ISOBIT_JIT=never");
  }
  __builtin___clear_cache(static_cast<char*>(memory), static_cast<char*>(memory) + size_);
  entry_ = memory_ + start;
}

ObjectCode::~ObjectCode() { munmap(memory_, size_); }

}  // namespace isobit::backend::cpu
