#include "backend/cpu/object_code.hpp"

#include <elf.h>

#include <array>
#include <cstddef>
#include <utility>

#include "support/devices.hpp"

namespace isobit::test {
namespace {

/// The least that a kernel's object file holds: a function that returns a constant from another section.
struct ObjectFile {
  enum Section { none, code, constants, relocations, symbol_table, strings, section_count };

  ObjectFile() {
    header.e_shoff = offsetof(ObjectFile, sections);
    header.e_shnum = section_count;
    const auto describe = [&](Section section, Elf64_Word type, std::size_t offset, std::size_t size) {
      sections[section].sh_type = type;
      sections[section].sh_flags = type == SHT_PROGBITS ? SHF_ALLOC : 0;
      sections[section].sh_offset = offset;
      sections[section].sh_size = size;
      sections[section].sh_addralign = 16;
    };
    describe(code, SHT_PROGBITS, offsetof(ObjectFile, instructions), sizeof instructions);
    describe(constants, SHT_PROGBITS, offsetof(ObjectFile, constant), sizeof constant);
    describe(relocations, SHT_RELA, offsetof(ObjectFile, patches), sizeof patches);
    describe(symbol_table, SHT_SYMTAB, offsetof(ObjectFile, symbols), sizeof symbols);
    describe(strings, SHT_STRTAB, offsetof(ObjectFile, names), sizeof names);
    sections[relocations].sh_info = code;
    sections[symbol_table].sh_link = strings;
  }

  std::string bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }

  Elf64_Ehdr header{};
#ifdef __x86_64__
  std::array<std::uint8_t, 8> instructions{0x48, 0x8B, 0x05, 0, 0, 0, 0, 0xC3};  // mov rax, [rip + constant]; ret
  std::array<Elf64_Rela, 1> patches{{{3, ELF64_R_INFO(1, R_X86_64_PC32), -4}}};
#else
  // adrp x0, constant; ldr x0, [x0, :lo12:constant]; ret; nop
  std::array<std::uint32_t, 4> instructions{0x90000000, 0xF9400000, 0xD65F03C0, 0xD503201F};
  std::array<Elf64_Rela, 2> patches{
      {{0, ELF64_R_INFO(1, R_AARCH64_ADR_PREL_PG_HI21), 0}, {4, ELF64_R_INFO(1, R_AARCH64_LDST64_ABS_LO12_NC), 0}}};
#endif
  std::int64_t constant = 163;
  std::array<Elf64_Sym, 2> symbols{{{0, STT_FUNC, 0, code, 0, 0}, {1, STT_OBJECT, 0, constants, 0, 0}}};
  std::array<char, 8> names{"\0expf"};
  std::array<Elf64_Shdr, section_count> sections{};
};

testing::AssertionResult is_refused(const std::string& bytes, const std::string& reason = "is damaged") {
  // With no spare capacity, so that a sanitizer sees a read past the end.
  const std::vector<char> exact(bytes.begin(), bytes.end());
  return throws<DeviceError>([&] { const backend::cpu::ObjectCode linked({exact.data(), exact.size()}); }, reason);
}

TEST(ObjectFiles, AreLinkedAndRun) {
  const backend::cpu::ObjectCode linked(ObjectFile().bytes());
  EXPECT_EQ(reinterpret_cast<std::int64_t (*)()>(linked.entry())(), 163);
}

TEST(ObjectFiles, ReachConstantsOnOtherPages) {
  // The constant follows the file's other contents, after so many bytes of its section.
  for (const std::size_t before : {4072, 4080, 4088, 3 * 4096 + 8, 70'000}) {
    ObjectFile file;
    file.sections[ObjectFile::constants].sh_offset = sizeof file;
    file.sections[ObjectFile::constants].sh_size = before + sizeof file.constant;
    file.symbols[1].st_value = before;
    const std::string constant(reinterpret_cast<const char*>(&file.constant), sizeof file.constant);
    const backend::cpu::ObjectCode linked(file.bytes() + std::string(before, '\0') + constant);
    EXPECT_EQ(reinterpret_cast<std::int64_t (*)()>(linked.entry())(), 163) << before;
  }
}

TEST(ObjectFiles, AreRefusedWhenAnInstructionCannotExpressAnAddress) {
  // That is too far for x86-64, and no multiple of 8 for AArch64.
  ObjectFile file;
  file.patches.back().r_addend = INT32_MAX;
  EXPECT_TRUE(is_refused(file.bytes(), "cannot be applied"));
}

TEST(ObjectFiles, AreRefusedWhenCutShort) {
  const std::string whole = ObjectFile().bytes();
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_TRUE(is_refused(whole.substr(0, size))) << size;
}

TEST(ObjectFiles, AreRefusedForAnyNumberOutOfRange) {
  using enum ObjectFile::Section;
  ObjectFile file;
  const auto with = [&](auto& field, std::uint64_t value) {
    const auto right = std::exchange(field, value);
    std::string bytes = file.bytes();
    field = right;
    return bytes;
  };
  for (const std::uint64_t far : {sizeof file, std::size_t{1} << 40, SIZE_MAX - 7}) {
    SCOPED_TRACE(far);
    EXPECT_TRUE(is_refused(with(file.header.e_shoff, far)));
    for (const int section : {code, constants, relocations, symbol_table}) {
      EXPECT_TRUE(is_refused(with(file.sections[section].sh_offset, far))) << section;
      EXPECT_TRUE(is_refused(with(file.sections[section].sh_size, far))) << section;
    }
  }
  EXPECT_TRUE(is_refused(with(file.header.e_shnum, section_count + 1)));
  EXPECT_TRUE(is_refused(with(file.sections[constants].sh_addralign, 1ULL << 40)));
  EXPECT_TRUE(is_refused(with(file.sections[code].sh_size, 3)));
  EXPECT_TRUE(is_refused(with(file.sections[symbol_table].sh_size, sizeof file.symbols - 1)));
  EXPECT_TRUE(is_refused(with(file.sections[symbol_table].sh_link, section_count)));
  EXPECT_TRUE(is_refused(with(file.sections[relocations].sh_info, section_count)));
  EXPECT_TRUE(is_refused(with(file.patches[0].r_offset, sizeof file.instructions - 3)));
  EXPECT_TRUE(is_refused(with(file.patches[0].r_offset, UINT64_MAX)));
  EXPECT_TRUE(is_refused(with(file.patches[0].r_addend, 1ULL << 31)));
  EXPECT_TRUE(is_refused(with(file.patches[0].r_info, ELF64_R_INFO(2, ELF64_R_TYPE(file.patches[0].r_info)))));
  EXPECT_TRUE(is_refused(with(file.patches[0].r_info, ELF64_R_INFO(1, 999)), "relocation of type 999"));
  for (Elf64_Sym& symbol : file.symbols) {
    EXPECT_TRUE(is_refused(with(symbol.st_shndx, section_count)));
    EXPECT_TRUE(is_refused(with(symbol.st_shndx, strings)));
    EXPECT_TRUE(is_refused(with(symbol.st_value, file.sections[symbol.st_shndx].sh_size)));
  }
}

TEST(ObjectFiles, AreRefusedWhenTheirSectionsHoldMoreThanTheFile) {
  ObjectFile file;
  for (const int section : {ObjectFile::code, ObjectFile::constants}) {
    file.sections[section].sh_offset = 0;
    file.sections[section].sh_size = sizeof file;
  }
  EXPECT_TRUE(is_refused(file.bytes()));
}

TEST(ObjectFiles, NameTheLibraryFunctionThatTheyNeed) {
  ObjectFile file;
  file.symbols[1].st_shndx = SHN_UNDEF;
  EXPECT_TRUE(is_refused(file.bytes(), "needs the library function expf"));
  file.symbols[1].st_name = UINT32_MAX;
  EXPECT_TRUE(is_refused(file.bytes(), "needs the library function"));
  file.sections[ObjectFile::strings].sh_offset = UINT64_MAX;
  EXPECT_TRUE(is_refused(file.bytes(), "needs the library function"));
}

}  // namespace
}  // namespace isobit::test
