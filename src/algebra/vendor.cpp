#include "algebra/vendor.hpp"

#include <isobit/elementwise.hpp>

namespace isobit::algebra {
namespace {

using backend::Slab;

/// The first `read_only` slabs do not come back, and only the first `given` go.
void factor_on_host(backend::Device& device, const Factoring& request, std::span<const Slab> slabs,
                    std::size_t read_only, std::size_t given) try {
  std::vector<std::vector<std::byte>> copies;
  std::vector<Slab> on_host;
  for (const Slab& slab : slabs) {
    std::vector<std::byte>& copy = copies.emplace_back(slab.piece_bytes * request.batch);
    if (on_host.size() < given) device.download({slab.block, copy.size(), nullptr}, 0, copy.data(), copy.size());
    on_host.push_back({copy.data(), slab.piece_bytes});
  }
  backend::host_solver().factor(request, on_host);
  for (std::size_t i = read_only; i < slabs.size(); ++i) {
    backend::Buffer buffer(slabs[i].block, copies[i].size(), nullptr);
    device.upload(buffer, copies[i].data(), copies[i].size());
  }
} catch (const std::bad_alloc&) {
  fail<MemoryError>("out of host memory for a factorisation");
}

bool needs_widening(const backend::Solver& solver, DType dtype) {
  return current_numerics() != Numerics::fast && solver.loses_precision(dtype);
}

DType in_double(DType dtype) { return dtype == float32 ? float64 : dtype == complex64 ? complex128 : dtype; }

/// `factored` in double precision, with the results rounded to their types.
std::vector<Array> factored_in_double(std::string_view function, Factoring request, std::vector<Array> inputs,
                                      const std::vector<Output>& outputs) {
  request.dtype = in_double(request.dtype);
  for (Array& input : inputs) input = astype(input, in_double(input.dtype()));
  std::vector<Output> wide = outputs;
  for (Output& output : wide) output.dtype = in_double(output.dtype);
  std::vector<Array> results = factored(function, request, inputs, std::move(wide));
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = astype(results[i], outputs[i].dtype);
  return results;
}

}  // namespace

Factoring request_for(std::string_view function, Factoring::Kind kind, const Array& x, std::int64_t others) {
  if (std::max({x.shape(-2), x.shape(-1), others}) > INT32_MAX)
    fail<ValueError>("{}: a matrix may have at most {} rows and columns", function, INT32_MAX);
  return {kind,
          x.dtype(),
          element_count(batch_of(x)),
          static_cast<int>(x.shape(-2)),
          static_cast<int>(x.shape(-1)),
          static_cast<int>(others)};
}

backend::Solver* own_solver(const Array& x, const Factoring& request) {
  const Numerics mode = current_numerics();
  const bool is_wanted =
      mode == Numerics::fast || (mode != Numerics::reproducible && request.kind >= Factoring::Kind::svd);
  backend::Solver* solver = is_wanted ? node_of(x).device->solver() : nullptr;
  if (solver == nullptr || !solver->takes(request)) return nullptr;
  return needs_widening(*solver, request.dtype) && needs_widening(*solver, in_double(request.dtype)) ? nullptr : solver;
}

std::vector<Array> factored(std::string_view function, const Factoring& request, const std::vector<Array>& inputs,
                            std::vector<Output> outputs) {
  if (current_numerics() == Numerics::reproducible)
    fail<ValueError>("{}: it uses LAPACK, whose bits differ between devices; call it under the standard numerics",
                     function);
  backend::Solver* solver = own_solver(inputs[0], request);
  if (solver != nullptr && needs_widening(*solver, request.dtype))
    return factored_in_double(function, request, inputs, outputs);
  kernels::Routine routine(function, 0);
  routine.outputs = std::move(outputs);
  std::vector<Slab> slabs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (routine.is_passed(i)) slabs.push_back({nullptr, inputs[i].nbytes() / request.batch});
  }
  const std::size_t read_only = slabs.size();
  for (const Output& output : routine.outputs)
    slabs.push_back({nullptr, element_count(output.shape) / request.batch * itemsize(output.dtype)});

  backend::Device* device = node_of(inputs[0]).device;
  routine.variation = solver != nullptr
                          ? solver->description()
                          : backend::host_solver().description() + ", on the host: the data goes there and back";
  routine.native = [=, given = inputs.size()](std::span<void* const> blocks) {
    std::vector<Slab> bound = slabs;
    for (std::size_t i = 0; i < bound.size(); ++i) bound[i].block = blocks[i];
    solver != nullptr ? solver->factor(request, bound) : factor_on_host(*device, request, bound, read_only, given);
  };
  return ops::call(std::move(routine), inputs);
}

}  // namespace isobit::algebra
