// NCCL's sends and receives, in the device's stream. Its reductions promise no order, and are never called. The few
// functions are declared here, as they have been since NCCL 2.8, so that the build needs no header of NCCL's.
#include <algorithm>

#include "backend/cuda/libraries.hpp"
#include "backend/network/watchdog.hpp"

namespace isobit::backend::cuda {
namespace {

class Nccl final : public Interconnect {
 public:
  explicit Nccl(const Place& place) : place_(place) {}

  std::string description() const override {
    int version = 0;
    check_nccl(get_version_(&version));
    return fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  }

  Invitation invite() override {
    Invitation invitation{};
    place_.enter([&] { check_nccl(get_unique_id_(&invitation)); });
    return invitation;
  }

  Circle join(const Invitation& invitation, int rank, int size) override {
    const auto watched = watch_scope("the start of NCCL");
    Circle circle = nullptr;
    place_.enter([&] { check_nccl(comm_init_rank_(&circle, size, invitation, rank)); });
    return circle;
  }

  void move(std::span<const Message> messages) override {
    constexpr int byte_type = 1;  // ncclUint8
    place_.enter([&] {
      // The first message to a peer waits for it, to connect.
      const auto watched = watch_scope("NCCL");
      check_nccl(group_start_());
      int result = 0;
      for (const Message& it : messages) {
        if (result == 0)
          result = (it.is_send ? send_ : recv_)(it.data, it.bytes, byte_type, it.peer, it.circle, place_.stream);
      }
      check_nccl(std::max(result, group_end_()));
      watch_stream();
    });
  }

 private:
  void check_nccl(int result) const {
    if (result != 0) fail<DistributedError>("NCCL failed: {}", get_error_string_(result));
  }

  /// NCCL's kernels wait for ever for a rank that has died, and so would whoever waits for the stream.
  void watch_stream() const {
    CUevent event = nullptr;
    check(api().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "moving arrays");
    check(api().cuEventRecord(event, place_.stream), "moving arrays");
    watch("NCCL", [event, context = place_.context] {
      const InContext scope(context);
      if (api().cuEventQuery(event) == CUDA_ERROR_NOT_READY) return false;
      api().cuEventDestroy(event);
      return true;
    });
  }

  Place place_;
  SharedLibrary library_ = best_copy(Component::nccl, place_.toolkit);
  int (*get_version_)(int*) = library_["ncclGetVersion"];
  const char* (*get_error_string_)(int) = library_["ncclGetErrorString"];
  int (*get_unique_id_)(Invitation*) = library_["ncclGetUniqueId"];
  int (*comm_init_rank_)(Circle*, int, Invitation, int) = library_["ncclCommInitRank"];
  int (*group_start_)() = library_["ncclGroupStart"];
  int (*group_end_)() = library_["ncclGroupEnd"];
  int (*send_)(void*, std::size_t, int, int, Circle, CUstream) = library_["ncclSend"];
  int (*recv_)(void*, std::size_t, int, int, Circle, CUstream) = library_["ncclRecv"];
};

}  // namespace

Interconnect* load_nccl(const Place& place) { return new Nccl(place); }

}  // namespace isobit::backend::cuda
