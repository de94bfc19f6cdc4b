#include "memory/symbol_table.h"

#include <cxxabi.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "memory/program_image.h"

namespace twill {
namespace {

using Section = ElfW(Shdr);

#if defined(__x86_64__)
constexpr std::uint32_t copy_relocation = R_X86_64_COPY;
#elif defined(__aarch64__)
constexpr std::uint32_t copy_relocation = R_AARCH64_COPY;
#else
// Copies then count as the program's own variables, which only makes the comparison stricter.
constexpr std::uint32_t copy_relocation = UINT32_MAX;
#endif

// The static variables of gcc's and clang's start-up code, which every executable has.
constexpr auto start_up_statics =
    std::to_array<std::string_view>({"completed.", "__do_init.", "__do_fini."});

// What a compiler or linker adds, and no program can name.
constexpr auto toolchain_names = std::to_array<std::string_view>(
    {"__dso_handle", "__abi_tag", "_IO_stdin_used", "_DYNAMIC", "_GLOBAL_OFFSET_TABLE_",
     "__FRAME_END__", "__TMC_", "__do_global_", "__frame_dummy_", "__func__.", "__FUNCTION__.",
     "__PRETTY_FUNCTION__.", "CSWTCH.", "DW.ref.", ".gomp_", "_ZStL", "_ZT", "_ZGV"});

bool starts_with_any(std::string_view name, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [name](auto prefix) { return name.starts_with(prefix); });
}

std::string readable(const char* name) {
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

class Executable {
 public:
  template <typename Entry>
  std::vector<Entry> read(std::uint64_t position, std::size_t count) {
    std::vector<Entry> entries(count);
    file_.seekg(static_cast<std::streamoff>(position));
    if (!file_.read(reinterpret_cast<char*>(entries.data()),
                    static_cast<std::streamsize>(count * sizeof(Entry)))) {
      throw Error("cannot be read");
    }
    return entries;
  }

  template <typename Entry>
  std::vector<Entry> read(const Section& section) {
    return read<Entry>(section.sh_offset, section.sh_size / sizeof(Entry));
  }

  std::vector<Section> sections() {
    const ElfW(Ehdr) header = read<ElfW(Ehdr)>(0, 1).front();
    const auto segments = read<ElfW(Phdr)>(header.e_phoff, header.e_phnum);
    if (!std::ranges::equal(std::as_bytes(std::span(segments)), program_image().headers)) {
      throw Error("is only the program's loader");
    }
    return read<Section>(header.e_shoff, header.e_shnum);
  }

 private:
  std::ifstream file_{"/proc/self/exe", std::ios::binary};
};

// The loader moves here the variables of shared libraries that the program uses, such as stderr.
std::set<std::uint64_t> copied_addresses(Executable& file, std::span<const Section> sections) {
  std::set<std::uint64_t> addresses;
  for (const Section& section : sections) {
    if (section.sh_type != SHT_RELA || (section.sh_flags & SHF_ALLOC) == 0) continue;
    for (const auto& relocation : file.read<ElfW(Rela)>(section)) {
      if (ELF64_R_TYPE(relocation.r_info) == copy_relocation) addresses.insert(relocation.r_offset);
    }
  }
  return addresses;
}

}  // namespace

SymbolTable read_symbol_table() {
  Executable file;
  const std::vector<Section> sections = file.sections();
  const auto symbols = std::ranges::find(sections, ElfW(Word){SHT_SYMTAB}, &Section::sh_type);
  if (symbols == sections.end()) throw Error("is stripped");
  const std::vector<char> names = file.read<char>(sections.at(symbols->sh_link));
  const std::set<std::uint64_t> copied = copied_addresses(file, sections);

  SymbolTable table;
  std::vector<std::string_view> sources;
  std::map<std::string, int> uses;
  std::string_view source;
  for (const auto& symbol : file.read<ElfW(Sym)>(*symbols)) {
    const char* const name = &names.at(symbol.st_name);
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (type == STT_FILE) source = name;
    if (type != STT_OBJECT || symbol.st_size == 0 || symbol.st_shndx >= sections.size()) continue;
    const std::uint64_t flags = sections[symbol.st_shndx].sh_flags;
    if (starts_with_any(name, start_up_statics)) {
      table.has_statics = true;
    } else if ((flags & SHF_ALLOC) != 0 && !copied.contains(symbol.st_value) &&
               !starts_with_any(name, toolchain_names)) {
      auto* const start = reinterpret_cast<std::byte*>(program_image().base + symbol.st_value);
      table.variables.push_back(
          {readable(name), {start, symbol.st_size}, symbol.st_shndx, (flags & SHF_WRITE) != 0});
      sources.push_back(ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ? source : "");
      ++uses[table.variables.back().name];
    }
  }
  for (std::size_t i = 0; i < sources.size(); ++i) {
    std::string& name = table.variables[i].name;
    if (uses[name] > 1 && !sources[i].empty()) name += concat(" of ", sources[i]);
  }
  return table;
}

}  // namespace twill
