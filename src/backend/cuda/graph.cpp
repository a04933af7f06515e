#include "backend/cuda/graph.hpp"

#include <algorithm>
#include <utility>

namespace isobit::backend::cuda {
namespace {

thread_local Graph* open_graph = nullptr;

constexpr const char* writing = "writing a graph";

/// CUDA's programmatic dependent launch.
CUresult add_early_start(CUgraph graph, CUgraphNode from, CUgraphNode to) {
  const GraphEdge edge{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  return api().cuGraphAddDependencies(graph, &from, &to, &edge, 1);
}

}  // namespace

Graph::Graph(CUcontext context, CUstream stream) : context_(context), stream_(stream) {
  const InContext scope(context_);
  check(api().cuGraphCreate(&graph_, 0), writing);
}

// The driver lets a graph that is running finish.
Graph::~Graph() {
  if (fork_generation() != api().generation) return;
  const InContext scope(context_);
  if (executable_ != nullptr) api().cuGraphExecDestroy(executable_);
  if (capturing_ != nullptr) api().cuStreamDestroy(capturing_);
  api().cuGraphDestroy(graph_);
}

Graph* Graph::being_written() { return open_graph; }

void Graph::refuse(const char* work) {
  if (open_graph != nullptr) fail<DeviceError>("a CUDA graph cannot hold {}", work);
}

void Graph::write(const Step& step, const std::function<void()>& enqueue) {
  before_.clear();
  if (step.number == steps_.size()) {
    steps_.emplace_back();
    for (const std::size_t earlier : step.after) before_.push_back(steps_[earlier].back());
  }
  step_ = step.number;
  node_ = 0;
  const InContext scope(context_);
  const std::unique_ptr<Graph, void (*)(Graph*)> open(open_graph = this, [](Graph*) { open_graph = nullptr; });
  enqueue();
  expect(node_ != 0 && node_ == steps_[step_].size(), "a step to have the same nodes each time");
}

void Graph::run() {
  const InContext scope(context_);
  if (is_capturing(stream_)) fail<DeviceError>("a CUDA graph cannot run in a stream that is being captured");
  if (executable_ == nullptr) check(api().cuGraphInstantiateWithFlags(&executable_, graph_, 0), writing);
  check(api().cuGraphLaunch(executable_, stream_), "launching a graph");
}

template <class Add, class Update>
void Graph::place(Add add, Update update) {
  std::vector<CUgraphNode>& nodes = steps_[step_];
  if (executable_ != nullptr) return check(update(nodes.at(node_++)), writing);
  CUgraphNode node = nullptr;
  check(add(&node, graph_, before_.data(), before_.size()), writing);
  before_ = {nodes.emplace_back(node)};
  ++node_;
}

void Graph::launch(const KernelNode& kernel, bool may_start_early) {
  const auto add = [&](CUgraphNode* node, CUgraph graph, const CUgraphNode* before, std::size_t count) {
    const bool starts_early = may_start_early && count == 1 && *before == last_kernel_;
    const CUresult result = api().cuGraphAddKernelNode(node, graph, before, starts_early ? 0 : count, &kernel);
    last_kernel_ = *node;
    return result == CUDA_SUCCESS && starts_early ? add_early_start(graph, *before, *node) : result;
  };
  place(add, [&](CUgraphNode node) { return api().cuGraphExecKernelNodeSetParams(executable_, node, &kernel); });
}

void Graph::clear(const Buffer& buffer) {
  const MemsetNode fill{.destination = address(buffer.block()),
                        .pitch = 0,
                        .value = 0,
                        .element_bytes = 1,
                        .width = buffer.bytes(),
                        .height = 1};
  place([&](auto... where) { return api().cuGraphAddMemsetNode(where..., &fill, context_); },
        [&](CUgraphNode node) { return api().cuGraphExecMemsetNodeSetParams(executable_, node, &fill, context_); });
}

void Graph::capture(const std::function<void(CUstream)>& enqueue) {
  if (capturing_ == nullptr) check(api().cuStreamCreate(&capturing_, CU_STREAM_NON_BLOCKING), writing);
  // The stricter modes would forbid allocating workspace.
  check(api().cuStreamBeginCapture(capturing_, CU_STREAM_CAPTURE_MODE_RELAXED), writing);
  std::exception_ptr failure;
  try {
    enqueue(capturing_);
  } catch (...) {
    failure = std::current_exception();
  }
  CUgraph child = nullptr;
  const CUresult ending = api().cuStreamEndCapture(capturing_, &child);
  const std::unique_ptr<NativeGraph, decltype(Driver::cuGraphDestroy)> owner(child, api().cuGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  check(ending, writing);
  if (last_captured_ != nullptr && std::ranges::count(before_, last_captured_) == 0) before_.push_back(last_captured_);
  place([&](auto... where) { return api().cuGraphAddChildGraphNode(where..., child); },
        [&](CUgraphNode node) { return api().cuGraphExecChildGraphNodeSetParams(executable_, node, child); });
  last_captured_ = steps_[step_].back();
}

BufferRef Graph::workspace(Pool& pool, std::size_t bytes) {
  if (!workspace_ || workspace_->bytes() < bytes) keep(workspace_ = pool.allocate(bytes));
  return workspace_;
}

void Graph::keep(const std::shared_ptr<const void>& part) {
  if (std::ranges::count(kept_, part) == 0) kept_.push_back(part);
}

}  // namespace isobit::backend::cuda
