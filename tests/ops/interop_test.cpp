#include <atomic>
#include <cstring>
#include <future>
#include <numeric>
#include <semaphore>

#include "ops/base/access.hpp"
#include "support/devices.hpp"

#ifdef ISOBIT_WITH_OPENCL
#include "backend/opencl/api.hpp"
#endif

namespace isobit::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// Memory as an application holds it: a block of the device that no array refers to.
class Foreign {
 public:
  Foreign(const Device& device, const Bytes& contents)
      : device_(Access::state(device)), buffer_(device_.pool().allocate(contents.size())) {
    write(contents);
  }

  void* memory() const { return buffer_->block(); }
  void write(const Bytes& contents) { device_.upload(*buffer_, contents.data(), contents.size()); }
  Bytes read() const {
    Bytes contents(buffer_->bytes());
    device_.download(*buffer_, 0, contents.data(), contents.size());
    return contents;
  }

 private:
  backend::Device& device_;
  backend::BufferRef buffer_;
};

Bytes bytes_of(const Array& x) {
  Bytes bytes(x.nbytes());
  x.to_host(bytes.data(), bytes.size());
  return bytes;
}

ISOBIT_ON_EVERY_DEVICE(Interop);

TEST_P(Interop, RecyclesARingOfPaddedFramesAsSoonAsTheyAreReleased) {
  constexpr std::int64_t rows = 48;
  constexpr std::int64_t columns = 37;
  constexpr std::int64_t pitch = 128;
  constexpr int frames = 60;
  const auto frame = [](int number) {
    Bytes bytes(rows * pitch, 255);
    for (std::int64_t i = 0; i < rows * columns * 3; ++i)
      bytes[i / (columns * 3) * pitch + i % (columns * 3)] = number + i % 3;
    return bytes;
  };
  struct Slot {
    Foreign memory{default_device(), Bytes(rows* pitch)};
    std::binary_semaphore free{1};
  };
  std::array<Slot, 3> ring;
  Array total = zeros({rows, columns}, {int32});
  for (int number = 0; number < frames; ++number) {
    Slot& slot = ring[number % ring.size()];
    slot.free.acquire();
    slot.memory.write(frame(number));
    {
      const Array rgb = borrow(slot.memory.memory(), {rows, columns, 3}, uint8,
                               {.strides = {pitch, 3, 1}, .device = device(), .release = [&] { slot.free.release(); }});
      total += sum(rgb, {.axis = 2, .dtype = int32});
    }
    eval(total);
  }
  for (Slot& slot : ring) slot.free.acquire();
  EXPECT_TRUE(holds(total, std::vector<double>(rows * columns, 3 * frames * (frames + 1) / 2.0)));
}

TEST_P(Interop, HoldsBorrowedMemoryWhileWorkIsPendingAndNeverWritesIt) {
  const Bytes contents = bytes_of(counted({10'000}, float32));
  Foreign foreign(device(), contents);
  std::promise<void> released;
  // A callback that uses the device shows that it runs under no lock.
  const auto release = [&, place = device()] {
    eval(ones({1}, {.device = place}));
    released.set_value();
  };
  Array x = borrow(foreign.memory(), {10'000}, float32, {.device = device(), .release = release}) + 1;
  const std::future<void> done = released.get_future();
  EXPECT_EQ(done.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  eval(x);
  done.wait();
  EXPECT_TRUE(holds(x.at(-1), {10'000}));
  EXPECT_EQ(foreign.read(), contents);
}

TEST_P(Interop, BorrowsReversedMisalignedAndBigEndianElements) {
  const Array values = complex(counted({6}, float32), -0.5);
  Bytes bytes = bytes_of(values);
  const Foreign plain(device(), bytes);
  EXPECT_TRUE(holds(borrow(plain.memory(), {2, 3}, float32, {{-24, -8}, 40, device()}), {5, 4, 3, 2, 1, 0}));
  for (auto part = bytes.begin(); part != bytes.end(); part += 4) std::reverse(part, part + 4);
  bytes.insert(bytes.begin(), 3, 0);
  const Foreign odd(device(), bytes);
  EXPECT_TRUE(
      identical(borrow(odd.memory(), {6}, complex64, {.offset = 3, .device = device(), .big_endian = true}), values));
}

TEST_P(Interop, EvaluatesIntoTheCallersMemoryAndLeavesItsGaps) {
  const Array x = counted({2, 3, 50}, uint8);
  const Foreign foreign(device(), Bytes(12, 9));
  const Counter counter;
  eval_into(min(x, {.axis = 2}) + 1, foreign.memory(), {.strides = {-1, 4}, .offset = 2});
  EXPECT_EQ(counter.launches(), 1);
  EXPECT_EQ(counter.peak_bytes(), 0);
  EXPECT_EQ(foreign.read(), (Bytes{9, 151, 1, 9, 9, 201, 51, 9, 9, 1, 101, 9}));
  EXPECT_ERROR(ValueError, eval_into(x, foreign.memory(), {.strides = {1, 1, 1}}), "overlap");
  EXPECT_ERROR(ValueError, eval_into(ones({2}), foreign.memory(), {.offset = 1}), "multiples of 4 bytes");
}

TEST_P(Interop, NeverWritesWhatItHasLent) {
  Array x = counted({100, 100}, float32);
  const Loan loan = lend(transpose(x));
  EXPECT_EQ(loan.strides, Shape({4, 400}));
  EXPECT_EQ(loan.memory, lend(x).memory);
  x += 1;
  eval(x);
  EXPECT_TRUE(holds(borrow(loan.memory, {2}, float32, {.offset = loan.offset, .device = device()}), {0, 1}));
  EXPECT_EQ(lend(flip(x)).strides, Shape({400, 4}));
}

TEST(Borrow, ReleasesAtOnceWhatItRefusesOrNeverReads) {
  int releases = 0;
  const auto release = [&] { ++releases; };
  const float value = 0;
  EXPECT_ERROR(ValueError, borrow(&value, {2, 2}, float32, {.strides = {4}, .release = release}), "one for each axis");
  EXPECT_ERROR(ValueError, borrow(nullptr, {2}, float32, {.release = release}), "null");
  EXPECT_ERROR(ValueError, borrow(&value, {9}, float32, {.strides = {INT64_MAX}, .release = release}),
               "past any memory");
  EXPECT_EQ(borrow(nullptr, {0}, float32, {.release = release}).size(), 0);
  EXPECT_EQ(releases, 4);
}

TEST_P(Interop, AdoptsAQueue) {
  const std::string& backend = device().info().backend;
  if (backend != "cuda" && backend != "opencl") GTEST_SKIP() << "it has no queue";
  const Device adopted = (backend == "cuda" ? adopt_cuda_stream : adopt_opencl_queue)(device().native_queue());
  EXPECT_NE(adopted, device());
  EXPECT_EQ(adopted.native_queue(), device().native_queue());
  const Loan loan = lend(counted({3}, float32));
  EXPECT_TRUE(holds(borrow(loan.memory, {3}, float32, {.device = adopted}) + 1, {1, 2, 3}));
  EXPECT_ERROR(ValueError, borrow(loan.memory, {std::int64_t{1} << 42}, float32, {.device = adopted}), "byte");
}

#ifdef ISOBIT_WITH_OPENCL
TEST_P(Interop, WorksInTheCallersOpenClContext) {
  if (device().info().backend != "opencl") GTEST_SKIP() << "it is not OpenCL";
  const backend::opencl::Api& cl = backend::opencl::api();
  cl_device_id id = backend::opencl::all_devices()[0];
  static cl_context context = cl.clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
  cl_command_queue queue = cl.clCreateCommandQueue(context, id, 0, nullptr);
  std::array<float, 4> values{1, 2, 3, 4};
  cl_mem memory = cl.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values.data(), nullptr);
  const Device adopted = adopt_opencl_queue(queue);
  eval_into(borrow(memory, {2}, float32, {.device = adopted}) + 10, memory, {.offset = 8});
  cl.clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof values, values.data(), 0, nullptr, nullptr);
  EXPECT_EQ(values, (std::array<float, 4>{1, 2, 11, 12}));
  EXPECT_ERROR(ValueError, borrow(memory, {2}, float32, {.device = device()}), "another context");
  cl.clReleaseMemObject(memory);
}
#endif

}  // namespace
}  // namespace isobit::test
