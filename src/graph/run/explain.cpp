#include <algorithm>

#include "core/check.hpp"
#include "graph/lower/step_jobs.hpp"
#include "graph/run/evaluate.hpp"

namespace isobit::graph {
namespace {

/// Lets later steps be lowered as if the earlier ones had run.
class Assumptions {
 public:
  Assumptions() = default;
  Assumptions(const Assumptions&) = delete;
  Assumptions& operator=(const Assumptions&) = delete;

  ~Assumptions() {
    for (const NodeRef& node : nodes_) {
      node->assumed = false;
      node->storage = {};
    }
  }

  void add(const Batch::Result& result) {
    nodes_.push_back(result.node);
    result.node->storage = result.storage;
    result.node->assumed = true;
  }

 private:
  std::vector<NodeRef> nodes_;
};

std::string typed_shape(const Node& node, const Storage& storage) {
  return fmt::format(" {}{}{}", name(node.dtype), describe(node.shape), storage.texture_axis != 0 ? ":texture" : "");
}

std::string describe_job(const Job& job, const Batch& batch, const backend::Device& device) {
  constexpr std::array reductions{"sum", "prod", "min", "max", "argmin", "argmax"};
  std::string reads;
  std::string writes;
  std::string computes;
  for (const Job::Port& port : job.ports) {
    if (port.destination >= 0)
      writes += typed_shape(*batch.results[port.destination].node, batch.results[port.destination].storage);
    if (port.destination < 0 && !job.checks(port)) reads += typed_shape(*port.node, port.node->storage);
  }
  bool is_fast = false;
  for (const Node* node : job.computed) {
    if (node->kind == Kind::apply) computes += fmt::format(" {}", node->function->name);
    if (node->kind == Kind::reduce)
      computes += fmt::format(" {}", reductions[static_cast<std::size_t>(node->reduction)]);
    is_fast = is_fast || (node->kind == Kind::apply && node->numerics == Numerics::fast);
  }
  if (job.call) computes += fmt::format(" {}", job.call->routine.name);
  if (job.call && !job.call->routine.choice.empty()) computes += "\n  choice: " + job.call->routine.choice;
  const std::string& inexact = device.info().inexact;
  const bool varies = job.call && !job.call->routine.variation.empty();
  const std::string bits = varies            ? "depend on " + job.call->routine.variation
                           : is_fast         ? "may depend on the device, as it was built under Numerics::fast"
                           : inexact.empty() ? "the same on every device"
                                             : "depend on the device, as " + inexact;
  const auto listed = [](const std::string& list) { return list.empty() ? " nothing" : list; };
  return fmt::format("  reads:{}\n  computes:{}\n  writes:{}\n  lanes: {} x {}\n  bits: {}\n", listed(reads),
                     listed(computes), writes, job.launch.grid.x, job.launch.grid.y, bits);
}

}  // namespace

std::string explain(std::span<const NodeRef> roots) {
  check_readable(roots);
  backend::Device& device = *roots[0]->device;
  std::string summary;
  std::vector<Job> kernels;
  std::vector<Hash> keys;
  int launches = 0;
  {
    const std::lock_guard lock(device.queue_mutex());
    Assumptions assumptions;
    for (const Step& step : plan(roots)) {
      for (Batch batch; !(batch = next_batch(step, true)).results.empty();) {
        for (const Job& job : batch.jobs) {
          const auto number = static_cast<std::size_t>(std::find(keys.begin(), keys.end(), job.key()) - keys.begin());
          if (number == keys.size()) {
            keys.push_back(job.key());
            kernels.push_back(job);
          }
          summary += fmt::format("launch {}: kernel {}\n{}", ++launches, number + 1, describe_job(job, batch, device));
        }
        for (const Batch::Result& result : batch.results) assumptions.add(result);
      }
    }
  }
  std::string text =
      fmt::format("{} {} on {}\n{}", launches, launches == 1 ? "launch" : "launches", device.name(), summary);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    text += fmt::format("\nkernel {}, key {}:\n{}", i + 1, keys[i].hex(),
                        kernels[i].is_native() ? "the device's own routine\n" : device.source(kernels[i].generate()));
  }
  return text;
}

}  // namespace isobit::graph
