// Command graphs, on a host device that keeps each step's arguments as CUDA does.
#include <algorithm>

#include "backend/cpu/host_device.hpp"
#include "ops/base/access.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

class GraphDevice final : public backend::cpu::HostDevice {
 public:
  GraphDevice() : HostDevice("graphs", backend::cpu::host_info("interp", ""), {.has_command_graphs = true}) {}

  void launch(const backend::Kernel& kernel, const backend::Launch& arguments) override {
    if (written_ == nullptr) return HostDevice::launch(kernel, arguments);
    ++writes;
    *written_ = {written_->after, &kernel, arguments, {}};
    // The buffers may be gone by the next run, and others have their memory.
    for (backend::Buffer*& buffer : written_->launch.buffers)
      buffer =
          written_->blocks.emplace_back(std::make_shared<backend::Buffer>(buffer->block(), buffer->bytes(), nullptr))
              .get();
  }

  std::unique_ptr<backend::CommandGraph> new_command_graph() override { return std::make_unique<Graph>(*this); }

  std::int64_t writes = 0;

 private:
  struct Step {
    std::vector<std::size_t> after;
    const backend::Kernel* kernel = nullptr;
    backend::Launch launch = {};
    std::vector<backend::BufferRef> blocks = {};
  };

  struct Graph final : backend::CommandGraph {
    explicit Graph(GraphDevice& owner) : device(owner) {}

    void write(const CommandGraph::Step& step, const std::function<void()>& enqueue) override {
      if (step.number == steps.size()) steps.push_back({{step.after.begin(), step.after.end()}});
      device.written_ = &steps[step.number];
      enqueue();
      device.written_ = nullptr;
    }

    /// Each step runs as late as its dependencies let it.
    void run() override {
      std::vector<bool> is_done(steps.size());
      const std::function<void(std::size_t)> visit = [&](std::size_t number) {
        if (is_done[number]) return;
        is_done[number] = true;
        std::ranges::for_each(steps[number].after, visit);
        device.launch(*steps[number].kernel, steps[number].launch);
      };
      for (std::size_t number = steps.size(); number-- > 0;) visit(number);
    }

    GraphDevice& device;
    std::vector<GraphDevice::Step> steps;
  };

  Step* written_ = nullptr;
};

GraphDevice& graph_device() {
  static GraphDevice& device = *new GraphDevice;
  return device;
}

Array plate(const Device& device) { return stored(sin(counted({12, 12}, float32).to(device))); }

Array diffused(Array u, double rate) {
  const Slice inner = slice(1, -1);
  const Array around =
      u.at(slice(0, -2), inner) + u.at(slice(2, none), inner) + u.at(inner, slice(0, -2)) + u.at(inner, slice(2, none));
  u.set({inner, inner}, (1 - 4 * rate) * u.at(inner, inner) + rate * around);
  return u;
}

TEST(CommandGraphs, TakeALoopsStepsUnasked) {
  const Device device = Access::device(graph_device());
  for (const double growth : {0.0, 1e-4}) {
    const auto run = [&](Array u) {
      for (int step = 0; step < 1000; ++step) u = diffused(u, 0.01 + growth * step);
      return stored(u);
    };
    const std::int64_t graphs = stats(device).graph_launches;
    const std::int64_t writes = graph_device().writes;
    EXPECT_TRUE(identical(run(plate(device)), run(plate("interp"))));
    EXPECT_GT(stats(device).graph_launches - graphs, 50);
    // Only the steps whose buffers or numbers have changed are written again.
    EXPECT_LT(graph_device().writes - writes, growth == 0 ? 300 : 1001);
  }
}

TEST(CommandGraphs, ServeAScanThatIsTracedAgain) {
  const auto run = [](const Array& start, double rate) {
    const auto step = [&](const Array& u, std::tuple<> nothing) { return std::pair(diffused(u, rate), nothing); };
    return stored(scan(step, start, std::tuple(), {.length = 200}).first);
  };
  const Device device = Access::device(graph_device());
  for (const double rate : {0.1, 0.2}) EXPECT_TRUE(identical(run(plate(device), rate), run(plate("interp"), rate)));
  const Array start = plate(device);
  const std::int64_t writes = graph_device().writes;
  run(start, 0.2);
  EXPECT_LT(graph_device().writes - writes, 24);
}

TEST(CommandGraphs, KeepTheOrderOfWhatDependsOnEachOther) {
  const auto function = [](const Array& x) {
    Arrays parts;
    for (int i = 0; i < 4; ++i) parts.push_back(cumulative_sum(x * i - mean(x.at(i)), {.axis = i % 2}));
    return add_n(parts) / max(abs(parts[3]));
  };
  const auto captured = capture(function);
  Array x = plate(Access::device(graph_device()));
  Array wanted = plate("interp");
  for (int call = 0; call < 8; ++call) {
    x = stored(function(captured(x)));
    wanted = stored(function(function(wanted)));
  }
  EXPECT_TRUE(identical(x, wanted));
}

TEST(CommandGraphs, FollowTemporariesThatAnotherFunctionHasEnlarged) {
  const auto function = [](const Array& x) { return cumulative_sum(cumulative_sum(cumulative_sum(x) / 9) / 9); };
  const auto captured = capture(function);
  const Device device = Access::device(graph_device());
  std::int64_t writes = 0;
  for (int round = 0; round < 3; ++round) {
    for (const std::int64_t size : {300, 400, 500}) {
      const Array x = stored(sin(counted({size}, float32).to(device)));
      writes = graph_device().writes;
      EXPECT_TRUE(identical(stored(captured(x)), function(x.to("interp"))));
    }
  }
  EXPECT_LT(graph_device().writes - writes, 3);
}

}  // namespace
}  // namespace isobit::test
