// A graph as a CUDA graph. Its nodes are made one by one, and a library's are captured in a stream of the graph's own,
// so the device's stream, which other threads and the application use, is never in capture mode.
#pragma once

#include <array>

#include "backend/cuda/driver.hpp"
#include "backend/device.hpp"

namespace isobit::backend::cuda {

class Graph final : public CommandGraph {
 public:
  Graph(CUcontext context, CUstream stream);
  ~Graph() override;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void write(const Step& step, const std::function<void()>& enqueue) override;
  void run() override;

  /// The graph whose step this thread is writing, if there is one. What would be enqueued must go to it.
  static Graph* being_written();
  /// Throws if there is one.
  static void refuse(const char* work);

  void launch(const KernelNode& kernel, bool may_start_early);
  void clear(const Buffer& buffer);
  /// Takes what a library enqueues in the stream that `enqueue` is given. These run in turn.
  void capture(const std::function<void(CUstream)>& enqueue);
  /// Memory that all those may share.
  BufferRef workspace(Pool& pool, std::size_t bytes);
  /// Holds what a node refers to.
  void keep(const std::shared_ptr<const void>& part);

 private:
  /// Adds the step's next node with `add(node, graph, dependencies, count)`, or gives the one that is there to
  /// `update`.
  template <class Add, class Update>
  void place(Add add, Update update);

  CUcontext context_;
  CUstream stream_;
  CUgraphNode last_kernel_ = nullptr;
  CUstream capturing_ = nullptr;
  CUgraph graph_ = nullptr;
  CUgraphExec executable_ = nullptr;
  std::vector<std::vector<CUgraphNode>> steps_;
  std::vector<CUgraphNode> before_;  // What the next new node waits for.
  CUgraphNode last_captured_ = nullptr;
  std::size_t step_ = 0;
  std::size_t node_ = 0;
  BufferRef workspace_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace isobit::backend::cuda
