#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <isobit/isobit.hpp>

#include "core/types.hpp"
#include "support/devices.hpp"

namespace isobit {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Ints = std::vector<int>;

std::string npy(const std::string& header, const std::string& data = "", char version = 1) {
  std::string length{static_cast<char>(header.size()), static_cast<char>(header.size() >> 8U)};
  length.resize(version == 1 ? 2 : 4);
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

class Npy : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "isobit-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
    path = folder / "a.npy";
  }
  void TearDown() override { fs::remove_all(folder); }

  Array load_bytes(const std::string& bytes) const {
    std::ofstream(path, std::ios::binary) << bytes;
    return load(path, {.device = "cpu"});
  }

  std::string saved_bytes() const {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return bytes.str();
  }

  void expect_unloadable(const std::string& bytes, const std::string& cause) const {
    EXPECT_ERROR(FileError, load_bytes(bytes), cause) << "expected: " << cause;
  }

  static Array counting(std::int64_t count) { return arange(count, {.dtype = int16, .device = "cpu"}); }

  fs::path folder;
  fs::path path;
};

TEST_F(Npy, SavesWhatNumPySaves) {
  save(path, transpose(reshape(counting(4), {2, 2})));
  std::string text = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 2), }";
  text.resize(117, ' ');
  EXPECT_EQ(saved_bytes(), npy(text + '\n', "\0\0\2\0\1\0\3\0"s));
}

TEST_F(Npy, EveryTypeAndShapeComesBackOnEveryDevice) {
  const std::string bytes = "\1\0\0\1\1\0\1\0\1\1\1\0\0\0\1\0\0\1\0\1\1\1\1\0\1\0\0\0\0\1\1\1"s;
  for (const Device& device : devices()) {
    for (int index = 0; index < dtype_count; ++index) {
      const auto dtype = static_cast<DType>(index);
      if (dtype == bfloat16 || !device.supports(dtype)) continue;
      for (const Shape& shape : {Shape{}, Shape{2}, Shape{3, 0}, Shape(32, 1)}) {
        const Array x = from_host(bytes.data(), shape, dtype, {.device = device});
        save(path, x);
        const Array back = load(path, {.device = device});
        EXPECT_EQ(back.device(), device);
        EXPECT_TRUE(test::identical(back, x)) << dtype << " on " << device;
      }
    }
  }
}

TEST_F(Npy, LoadsEveryVersion) {
  for (const char version : {1, 2, 3}) {
    EXPECT_EQ(load_bytes(npy(header("'|i1'", "(2,)"), "\5\xFF", version)).to_vector<int>(), (Ints{5, -1}));
  }
  const std::string long_header = header("'|u1'", "()") + std::string(300, ' ');
  EXPECT_EQ(load_bytes(npy(long_header, "\7", 2)).item<int>(), 7);
}

TEST_F(Npy, LoadsBigEndianPartByPart) {
  EXPECT_EQ(load_bytes(npy(header("'>u2'", "(2,)"), "\1\2\0\3"s)).to_vector<int>(), (Ints{258, 3}));
  EXPECT_EQ(load_bytes(npy(header("'>f2'", "()"), "\x3E\0"s)).item<float>(), 1.5F);
  EXPECT_EQ(load_bytes(npy(header("'>c8'", "()"), "\x3F\x80\0\0\xC0\0\0\0"s)).item<std::complex<float>>(),
            std::complex<float>(1, -2));
}

TEST_F(Npy, LoadsFortranOrder) {
  const Array x = load_bytes(npy(header("'|u1'", "(2, 1, 3)", "True"), "\1\4\2\5\3\6"));
  EXPECT_EQ(x.shape(), (Shape{2, 1, 3}));
  EXPECT_EQ(x.to_vector<int>(), (Ints{1, 2, 3, 4, 5, 6}));
}

TEST_F(Npy, LoadsTheHeadersOfOtherWriters) {
  EXPECT_EQ(load_bytes(npy(header("u'|u1'", "(1L, 2L)"), "\1\2")).shape(), (Shape{1, 2}));
  EXPECT_EQ(load_bytes(npy(R"({"shape":(2,),"fortran_order":False,"descr":"u1"})", "\1\2")).shape(), Shape{2});
}

TEST_F(Npy, TakesAnyNonzeroByteAsTrue) {
  const Array flags = load_bytes(npy(header("'|b1'", "(4,)"), "\0\1\2\xFF"s));
  EXPECT_EQ(flags.to_vector<int>(), (Ints{0, 1, 1, 1}));
}

TEST_F(Npy, LoadsTheFirstOfSeveralArrays) {
  EXPECT_EQ(load_bytes(npy(header("'|u1'", "()"), "\1") + npy(header("'|u1'", "()"), "\2")).item<int>(), 1);
}

TEST_F(Npy, RefusesAFileCutAtAnyByte) {
  const std::string whole = npy(header("'<i2'", "(3,)"), "abcdef");
  expect_unloadable("", "empty");
  for (std::size_t length = 1; length < whole.size(); ++length) expect_unloadable(whole.substr(0, length), "truncated");
}

TEST_F(Npy, RefusesAHeaderThatLies) {
  expect_unloadable(npy(header("'<f8'", "(1000000, 1000000000)"), "12345678"), "8000000000000000 bytes, and 8 follow");
  expect_unloadable(npy(header("'|u1'", "(2,)"), "abc"), "longer than its header says");
  expect_unloadable(npy(header("'<f4'", "(4294967296, 4294967296)")), "too large");
  expect_unloadable(npy(header("'<f4'", "(99999999999999999999,)")), "too large");
  expect_unloadable(npy(header("'<f4'", "(-1,)")), "negative");
  expect_unloadable("\x93NUMPY\2\0\xFF\xFF\xFF\xFF{"s, "claims 4294967295 bytes");
}

TEST_F(Npy, RefusesADamagedHeader) {
  expect_unloadable(npy(header("'<f4'", "(0,)"), "", 4), "version 4.0");
  expect_unloadable(npy(header("'<f4'", "(1.5,)")), "expected ','");
  expect_unloadable(npy(header("'<f4'", "(0,)", "0")), "True or False");
  expect_unloadable(npy(header("'<f4'", "(0,)") + "x"), "expected the end");
  expect_unloadable(npy(header("'<f4'", "(0,), 'shape': (0,)")), "twice");
  expect_unloadable(npy("{'descr': '<f4', 'shape': (0,)}"), "lacks 'fortran_order'");
  expect_unloadable(npy("{'\033[2J': 1}"), "unknown key '?[2J'");
  expect_unloadable(npy("{'descr"), "expected a string");
}

TEST_F(Npy, NamesWhatItCannotHold) {
  expect_unloadable(npy(header("'|O'", "(1,)"), "pickle"), "Python objects");
  expect_unloadable(npy(header("[('x', '<f4')]", "(0,)")), "structured");
  expect_unloadable(npy(header("'<U3'", "(0,)")), "strings");
  expect_unloadable(npy(header("'<M8[s]'", "(0,)")), "dates");
  expect_unloadable(npy(header("'<f16'", "(0,)")), "long doubles");
  expect_unloadable(npy(header("''", "(0,)")), "unknown type");
  expect_unloadable("PK\3\4....", ".npz");
  expect_unloadable("1,2,3\n4,5,6\n", "not a .npy file");
}

TEST_F(Npy, NamesAPathThatIsNoFile) {
  EXPECT_ERROR(FileError, load(path), path.string() + "\": cannot open it");
  EXPECT_ERROR(FileError, load(folder), "directory");
  EXPECT_ERROR(FileError, save(folder, counting(1)), "cannot write it");
  EXPECT_ERROR(FileError, save(folder / "absent" / "a.npy", counting(1)), "cannot create a file in its folder");
  EXPECT_ERROR(FileError, save(path.string() + "\0.bak"s, counting(1)), "null character");
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_ERROR(FileError, load(path), "pipe");
}

TEST_F(Npy, SavesOverTheFileThatAnArrayCameFrom) {
  save(path, counting(3));
  const Array loaded = load(path, {.device = "cpu"});
  save(path, loaded + 1);
  EXPECT_EQ(load(path, {.device = "cpu"}).to_vector<int>(), (Ints{1, 2, 3}));
  EXPECT_EQ(loaded.to_vector<int>(), (Ints{0, 1, 2}));
}

TEST_F(Npy, AFailedSaveLeavesOnlyTheOldFile) {
  const Array large = counting(10000);
  save(path, counting(3));
  synchronize(large);
  const std::string old = saved_bytes();

  EXPECT_ERROR(TypeError, save(path, astype(large, bfloat16)), "astype(x, float32)");

  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit tight{1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  EXPECT_THROW(save(path, large), FileError);
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);

  EXPECT_EQ(saved_bytes(), old);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Npy, SaveKeepsLinksAndPermissions) {
  const fs::path link = folder / "link";
  fs::create_symlink("a.npy", link);
  save(link, counting(1));
  const fs::perms chosen = fs::perms::owner_all | fs::perms::others_read;
  fs::permissions(path, chosen);
  save(link, counting(2));
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(path).permissions(), chosen);
  EXPECT_EQ(load(path, {.device = "cpu"}).size(), 2);

  fs::create_symlink("loop", folder / "loop");
  EXPECT_THROW(save(folder / "loop", counting(1)), FileError);
}

// A parser whose time grows with the square of their number takes many minutes.
TEST_F(Npy, SafetensorsMayListVeryManyArrays) {
  std::string text = "{";
  for (int i = 0; i < 100'000; ++i) text += '"' + std::to_string(i) + "\":{},";
  text += R"("__metadata__":{"a":"b"}})";
  const std::uint64_t length = text.size();
  std::ofstream(path).write(reinterpret_cast<const char*>(&length), sizeof length) << text;
  EXPECT_EQ(load_safetensors_metadata(path), (Metadata{{"a", "b"}}));
}

}  // namespace
}  // namespace isobit
