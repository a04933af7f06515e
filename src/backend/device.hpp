// What the layers above know of a processor: memory, one in-order queue, and kernels made from lane programs.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <isobit/control.hpp>
#include <isobit/device.hpp>
#include <isobit/kernel.hpp>

#include "backend/kernel_cache.hpp"
#include "backend/libraries.hpp"
#include "backend/pool.hpp"
#include "ir/program.hpp"
#include "kernels/machine.hpp"

namespace isobit::backend {

/// What decides how work is best laid out on a device.
struct Traits {
  /// Memory is read by whole vectors only at multiples of this many bytes; 1 if anywhere.
  int vector_alignment = 1;
  /// A reduction with fewer independent results than this is split into partial ones.
  std::int64_t lanes_to_fill = 1;
  /// Rows that are far apart are slow to read in turn, so a long column is always split into 128 partial ones.
  bool reads_in_streams = false;
  /// Gathers are slow, so it walks even short rows one by one, with vectors no wider than they.
  bool walks_short_rows = false;
  /// The bytes of neighbouring rows that a lane of a transposing kernel reads at once.
  int tile_bytes = 16;
  /// The most lanes of one team, for a long expression.
  int heavy_team = 32;
  /// Its compiler has C's mathematical functions, for `Numerics::fast`.
  bool has_builtins = false;
  /// It has `Device::sort`.
  bool sorts = false;
  /// It may have a library of convolutions, which only loading it would tell.
  bool may_have_convolver = false;
  /// It interprets a kernel until compiling is worth its cost.
  bool compiles_late = false;
  /// A team has the registers to hold a row, and can exchange values.
  bool holds_rows = false;
  /// It may take many launches as one command graph.
  bool has_command_graphs = false;
  /// Other devices are held to it, so nothing that it is given takes a short cut.
  bool is_reference = false;
  kernels::Machine machine = {};
};

/// The arguments of one run of a generated kernel.
struct Launch {
  std::vector<Buffer*> buffers;
  std::vector<std::uint64_t> words;
  ir::Grid grid;
  std::int64_t work = 0;  ///< Roughly the instructions of all lanes together.
  std::size_t bytes_read = 0;
  std::size_t bytes_written = 0;  ///< To memory that the kernel does not read.
};

/// One run of a user's kernel. Each argument is a buffer, or else bytes.
struct RawLaunch {
  struct Argument {
    Buffer* buffer = nullptr;
    std::span<const std::byte> bytes;
  };
  std::vector<Argument> arguments;
  std::vector<std::int64_t> global;
  std::vector<std::int64_t> local;
};

/// Packed rows to sort, in the order of `kernels/order/sort.hpp`.
struct SortRequest {
  DType dtype = float32;
  bool descending = false;
  bool positions = false;  ///< The result is the int64 positions of a stable sort, not the values.
  std::int64_t rows = 0;
  std::int64_t length = 0;
};

/// A block that holds foreign memory, and the bytes from its start to that memory.
struct ForeignBlock {
  void* block;
  std::int64_t memory_at;
};

/// Steps that are enqueued as one, again and again, under the queue's mutex. A DeviceError from either member means
/// that nothing was enqueued, and that the graph is of no more use.
class CommandGraph {
 public:
  virtual ~CommandGraph() = default;
  struct Step {
    std::size_t number;
    std::span<const std::size_t> after;  ///< The steps that it follows.
  };

  /// Takes what `enqueue` gives the device as the next step. Once it has run, this instead gives a step other buffers.
  virtual void write(const Step& step, const std::function<void()>& enqueue) = 0;
  virtual void run() = 0;
};

/// Devices are never destroyed, so an array may outlive `main`. Every member may be called from any thread.
class Device : public Allocator {
 public:
  const std::string& name() const { return name_; }
  const DeviceInfo& info() const { return info_; }
  const Traits& traits() const { return traits_; }
  Pool& pool() { return pool_; }
  Stats stats() const;

  /// Orders the launches, and guards the pending graph of this device's arrays. It is never held while compiling.
  std::mutex& queue_mutex() { return queue_mutex_; }

  /// Where the graph keeps its compiled plans, under that mutex.
  std::shared_ptr<void>& scripts() { return scripts_; }
  /// Counts a call of a library as a launch.
  void count_launch() { ++launches_; }
  /// Counts a run of a graph, and its steps that were not written for it.
  void count_command_graph(std::int64_t steps) {
    ++graph_launches_;
    launches_ += steps;
  }
  /// Warns of a shortcoming of the device, unless it has warned before.
  void warn_once(std::string_view message);

  /// Throws if this process cannot use the device.
  virtual void check_usable() const {}

  /// Returns once `source` may be reused.
  virtual void upload(Buffer& buffer, const void* source, std::size_t bytes) = 0;
  /// Waits for the queue.
  virtual void download(const Buffer& buffer, std::size_t offset, void* destination, std::size_t bytes) = 0;
  /// Enqueues filling the buffer with zero bytes.
  virtual void clear(Buffer& buffer) = 0;
  virtual void synchronize() = 0;
  /// The same for a thread of isobit's own, which cannot know what the application is doing with the queue meanwhile.
  virtual void synchronize_in_background() { synchronize(); }
  /// Waits for work that the driver must not be doing when `exit` destroys its globals.
  virtual void finish_for_exit() noexcept {}
  virtual std::shared_ptr<void> allocate_pinned(std::size_t bytes) = 0;
  virtual void* native_queue() { return nullptr; }
  bool is_synchronous() const override { return false; }
  /// Makes what is enqueued in another program's `queue` from now on wait for what this device has now.
  virtual void make_wait(void* /*queue*/) { synchronize(); }
  /// The block for the bytes from `begin` up to `end` of a caller's `memory`. Here that is an address.
  virtual ForeignBlock locate(const void* memory, std::int64_t begin, std::int64_t end);

  /// The kernel for `key`, or null if it must be prepared before a launch of `work` instructions.
  virtual KernelRef find(const Hash& key, std::int64_t /*work*/) { return kernels_.find(key); }
  /// Loads the kernel from the disk cache, or compiles it.
  virtual void prepare(const Hash& key, std::int64_t work, const std::function<ir::Program()>& generate) = 0;
  /// Enqueues a kernel, under the queue's mutex.
  virtual void launch(const Kernel& kernel, const Launch& arguments) = 0;
  /// An empty one, or null if the device has none.
  virtual std::unique_ptr<CommandGraph> new_command_graph() { return nullptr; }
  /// The text that the device's compiler is given for `program`.
  virtual std::string source(const ir::Program& program) const = 0;

  /// Enqueues a sort from one block into another, under the queue's mutex, if the traits say that it can.
  virtual void sort(const SortRequest& request, const void* source, void* destination);

  /// The vendor's libraries, or null for one that the device never has or that is not installed.
  Blas* blas() {
    return blas_.get([this] { return load_blas(); });
  }
  Solver* solver() {
    return solver_.get([this] { return load_solver(); });
  }
  FftLibrary* fft_library() {
    return fft_library_.get([this] { return load_fft_library(); });
  }
  Convolver* convolver() {
    return convolver_.get([this] { return load_convolver(); });
  }
  Interconnect* interconnect() {
    return interconnect_.get([this] { return load_interconnect(); });
  }
  /// Why that is null; empty if the device never has one.
  const std::string& interconnect_absence() const { return interconnect_.absence(); }
  /// Loads those that compute, and describes each or says why it is missing.
  std::vector<std::string> libraries();

  /// Compiles a user's kernel, or finds it in the caches.
  virtual const Kernel& prepare_raw(const RawKernel& kernel);
  /// Enqueues what `prepare_raw` returned, under the queue's mutex.
  virtual void launch_raw(const Kernel& kernel, const RawLaunch& arguments);

 protected:
  Device(std::string name, DeviceInfo info, Traits traits);
  ~Device() = default;

  virtual Blas* load_blas() { return nullptr; }
  virtual Solver* load_solver() { return nullptr; }
  virtual FftLibrary* load_fft_library() { return nullptr; }
  virtual Convolver* load_convolver() { return nullptr; }
  virtual Interconnect* load_interconnect() { return nullptr; }

  KernelCache kernels_;
  std::atomic<std::int64_t> launches_ = 0;
  std::atomic<std::int64_t> interpreted_ = 0;

 private:
  std::string name_;
  DeviceInfo info_;
  Traits traits_;
  Pool pool_;
  std::mutex queue_mutex_;
  std::shared_ptr<void> scripts_;
  std::atomic<std::int64_t> graph_launches_ = 0;
  std::atomic<bool> warned_ = false;
  OnDemand<Blas> blas_;
  OnDemand<Solver> solver_;
  OnDemand<FftLibrary> fft_library_;
  OnDemand<Convolver> convolver_;
  OnDemand<Interconnect> interconnect_;
};

}  // namespace isobit::backend
