// A loop that never evaluates must still run in flat memory, and stop compiling. So a graph that has grown too large is
// planned, and its oldest stages are run. Their kernels are cut where they would be anyway, not where the limit
// happened to be reached, and so they repeat from one flush to the next.
#include <algorithm>
#include <utility>

#include "backend/release.hpp"
#include "core/check.hpp"
#include "graph/pending.hpp"
#include "graph/run/backlog.hpp"
#include "graph/run/evaluate.hpp"

namespace isobit::graph {
namespace {

constexpr std::size_t soft_node_limit = 1024;
constexpr std::size_t hard_node_limit = 4096;
/// The last stages may still get readers that change what is best stored.
constexpr int unsettled_stages = 2;
constexpr std::size_t large_array_bytes = std::size_t{4} << 20;

void check_device(std::string_view function, const Node& node) {
  const DeviceInfo& info = node.device->info();
  if (!info.has_float64 && real_type(node.dtype) == float64) {
    fail<TypeError>(R"({}: device "{}" has no {}; use a 32-bit type or another device)", function, node.device->name(),
                    name(node.dtype));
  }
  if (info.inexact.empty() || node.kind != Kind::apply || node.numerics == Numerics::fast) return;
  const std::string problem =
      fmt::format(R"(device "{}" cannot give the same bits as other devices: {})", node.device->name(), info.inexact);
  if (node.numerics == Numerics::reproducible) fail<DeviceError>("{}: {}", function, problem);
  node.device->warn_once(problem);
}

/// Whether so many arrays, with so many bytes together, are worth evaluating something to free them.
bool is_too_much(std::size_t arrays, std::size_t bytes, backend::Device& device) {
  return (arrays >= 24 && bytes >= 16 * large_array_bytes) ||
         (arrays >= 4 && bytes >= device.pool().memory_limit() / 8);
}

/// Whether the graph alone keeps so many arrays alive that evaluating it would free a good deal of memory.
bool holds_too_much(const std::vector<Visit>& pending, backend::Device& device) {
  std::size_t arrays = 0;
  std::size_t bytes = 0;
  for (const Visit& visit : pending) {
    if (!visit.node->is_stored() || visit.node->has_handle()) continue;
    ++arrays;
    bytes += visit.node->bytes();
  }
  return is_too_much(arrays, bytes, device);
}

void flush_if_needed(const NodeRef& node) {
  backend::Device& device = *node->device;
  device.check_usable();
  const backend::ReleaseHold hold;
  std::unique_lock lock(device.queue_mutex());
  std::vector<Visit> pending;
  list_pending({&node, 1}, pending);
  // Each of several chains that grow from the same nodes would weigh them again.
  for (const Visit& visit : pending) visit.node->depth.store(0, std::memory_order_relaxed);
  const bool urgent = pending.size() >= hard_node_limit || holds_too_much(pending, device);
  if (!urgent && pending.size() < soft_node_limit) return;

  std::vector<Step> steps = plan({&node, 1});
  const int last = steps.back().stage - unsettled_stages;
  if (!urgent || steps.front().stage <= last) std::erase_if(steps, [&](const Step& step) { return step.stage > last; });
  // Running all of it would store the node itself, which a broadcast may have made huge.
  if (node->bytes() > 4 * std::max(node->largest_bytes, large_array_bytes) && !steps.empty() &&
      steps.back().stage > last)
    steps.pop_back();
  run_steps(std::move(steps), lock);
  // One call may build a graph so long that it is flushed many times, each time by a single step.
  allow_interrupt(lock);
}

/// Lists a reduction that is far smaller than what it holds on to, and evaluates one that has waited too long.
void join_backlog(Node& node) {
  if (node.size > node.inputs[0]->size / 16 || node.bytes() > std::max<std::size_t>(node.largest_bytes / 16, 4096))
    return;
  add_to_backlog(node);
  node.device->check_usable();
  const backend::ReleaseHold hold;
  std::unique_lock lock(node.device->queue_mutex());
  const NodeRef overdue = take_overdue(*node.device, is_too_much);
  if (overdue.get() == nullptr || overdue->is_evaluated()) return;
  // Whatever else reads its input would compute that a second time.
  overdue->inputs[0]->computed = true;
  run_steps(plan({&overdue, 1}), lock);
  allow_interrupt(lock);
}

}  // namespace

NodeRef finish(std::string_view function, NodeRef node) {
  check_device(function, *node);
  for (const NodeRef& input : node->inputs) {
    if (input->trace == 0) continue;
    Trace::check_open(*input);
    node->trace = std::max(node->trace, input->trace);
  }
  if (node->size == 0) {
    node->storage = allocate_storage(*node);
    node->evaluated = true;
    node->inputs.clear();
    return node;
  }
  if (node->trace != 0) return node;
  std::uint32_t depth = 0;
  for (const NodeRef& input : node->inputs) {
    const bool stored = input->is_evaluated();
    depth = std::max(depth, stored ? 1 : input->depth.load(std::memory_order_relaxed) + 1);
    node->largest_bytes = std::max(node->largest_bytes, stored ? input->bytes() : input->largest_bytes);
  }
  // Depth is a clock that ticks the same way in every run, and along every chain that a loop can grow.
  const std::uint32_t interval = node->largest_bytes >= node->device->pool().memory_limit() / 32 ? 1
                                 : node->largest_bytes >= large_array_bytes                      ? 8
                                                                                                 : 64;
  node->depth.store(depth, std::memory_order_relaxed);
  if (depth >= interval) flush_if_needed(node);
  if (node->kind == Kind::reduce && !node->is_evaluated()) join_backlog(*node);
  return node;
}

}  // namespace isobit::graph
