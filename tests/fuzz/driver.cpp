// isobit_fuzz FORMAT FOLDER|FILE [libFuzzer's flags]: seeds a folder and fuzzes from it, or repeats one input.
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include <isobit/error.hpp>

#include "harnesses.hpp"

namespace isobit::fuzz {
namespace {

const Harness* chosen = nullptr;

struct Scratch {
  Scratch() { std::filesystem::create_directory(folder); }
  ~Scratch() { std::filesystem::remove_all(folder); }

  std::filesystem::path folder = std::filesystem::temp_directory_path() / fmt::format("isobit-fuzz-{}", getpid());
};

}  // namespace

const std::filesystem::path& scratch_folder() {
  static const Scratch scratch;
  return scratch.folder;
}

std::string read_file(const std::filesystem::path& path) {
  std::string bytes(file_size(path), '\0');
  std::ifstream(path).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) { std::ofstream(path) << bytes; }

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  char**& words = *arguments;
  const auto found = std::ranges::find(harnesses(), *count > 2 ? words[1] : "", &Harness::name);
  if (found == harnesses().end() || words[2][0] == '-') {
    fmt::print(stderr, "usage: {} FORMAT FOLDER|FILE [libFuzzer's flags]\nformats:", words[0]);
    for (const Harness& harness : harnesses()) fmt::print(stderr, " {}", harness.name);
    fmt::print(stderr, "\n");
    std::exit(2);
  }
  chosen = &*found;
  setenv("ISOBIT_CACHE_DIR", scratch_folder().c_str(), 1);
  setenv("ISOBIT_DEVICE", "cpu", 1);
  if (const std::filesystem::path corpus = words[2]; !is_regular_file(corpus)) {
    create_directories(corpus);
    for (int number = 0; const std::string& seed : chosen->seeds())
      write_file(corpus / fmt::format("seed-{}", ++number), seed);
  }
  // libFuzzer would take the format for another folder.
  words[1] = const_cast<char*>("-print_final_stats=1");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string path = fmt::format("/proc/self/fd/{}", memfd_create("input", MFD_CLOEXEC));
  write_file(path, {reinterpret_cast<const char*>(data), size});
  try {
    chosen->run(path);
  } catch (const Error&) {
    // A refusal is a right answer.
  }
  return 0;
}

}  // namespace isobit::fuzz
