#include <algorithm>
#include <map>

#include <isobit/product.hpp>
#include <isobit/reduction.hpp>

#include "algebra/common.hpp"

namespace isobit {
namespace {

/// One for each axis: a letter, or for the axes of an ellipsis the codes below 64, counted down from the last.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Test>
Labels those_of(Labels labels, Test test) {
  std::erase_if(labels, std::not_fn(test));
  return labels;
}

Labels ellipsis_labels(int count) {
  Labels labels;
  for (int i = count; i > 0; --i) labels += static_cast<char>('A' - i);
  return labels;
}

/// The labels of `text`, where an ellipsis stands for `spread(letters)` axes.
Labels read_labels(std::string text, const std::function<int(int)>& spread) {
  const std::size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  for (const char letter : text) {
    if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z'))
      fail<ValueError>("einsum: subscripts are letters, commas, one \"->\" and one \"...\" an array");
  }
  return dots == std::string::npos ? text : text.insert(dots, ellipsis_labels(spread(static_cast<int>(text.size()))));
}

/// An array with a label of its own for each axis, and no axis of size 1.
struct Tensor {
  Array array;
  Labels labels;
  Labels units = {};  ///< The labels of the axes of size 1 that it had.
};

class Contraction {
 public:
  /// Takes the diagonals that repeated labels ask for. An axis of size 1 broadcasts, which is as good as not being
  /// there.
  void add(const Array& x, const Labels& labels) {
    Tensor tensor;
    ops::AxisMaps maps(labels.size());
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      const char label = labels[axis];
      const std::int64_t size = x.shape()[axis];
      std::int64_t& known = sizes_.try_emplace(label, size).first->second;
      if (size != x.shape()[labels.find(label)] || (size != known && size != 1 && known != 1)) {
        fail<ValueError>("einsum: \"{}\" has the size {} in {}, but {} before", label < 'A' ? "..." : Labels(1, label),
                         size, describe(x.shape()), size != known ? known : x.shape()[labels.find(label)]);
      }
      if (size == 1) {
        tensor.units += label;
        continue;
      }
      known = size;
      if (!has(tensor.labels, label)) tensor.labels += label;
      maps[axis].axis = static_cast<int>(tensor.labels.find(label));
    }
    tensor.array = ops::view(x, shape_of(tensor.labels), maps);
    tensors_.push_back(std::move(tensor));
  }

  Array finish(const Labels& result) {
    result_ = result;
    const DType dtype = tensors_[0].array.dtype();
    if (std::ranges::any_of(sizes_, [](const auto& size) { return size.second == 0; }))
      return zeros(shape_of(result), {dtype, tensors_[0].array.device()});
    // Only a single product of 16-bit floats is rounded once as it is, and only that has tensor cores to gain.
    const auto is_whole = [&](std::size_t i) {
      return std::ranges::all_of(tensors_[i].labels, [&](char label) { return has(wanted_beside(i, i), label); });
    };
    if (tensors_.size() != 2 || !is_whole(0) || !is_whole(1)) {
      for (Tensor& tensor : tensors_) tensor.array = algebra::widened(tensor.array);
    }
    for (std::size_t i = 0; i < tensors_.size(); ++i) sum_unwanted(tensors_[i], wanted_beside(i, i));
    while (tensors_.size() > 1) {
      const auto [i, j] = cheapest_pair();
      tensors_[i] = joined(tensors_[i], tensors_[j], wanted_beside(i, j));
      tensors_.erase(tensors_.begin() + static_cast<std::ptrdiff_t>(j));
    }
    return astype(arranged(tensors_[0], result), dtype);
  }

 private:
  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  double volume(const Labels& labels) const {
    double elements = 1;
    for (const char label : labels) elements *= static_cast<double>(sizes_.at(label));
    return elements;
  }

  Labels wanted_beside(std::size_t first, std::size_t second) const {
    Labels wanted = result_;
    for (std::size_t i = 0; i < tensors_.size(); ++i) wanted += i == first || i == second ? "" : tensors_[i].labels;
    return wanted;
  }

  /// Its axes in the order of `labels`, broadcast along those that it lacks.
  Array arranged(const Tensor& tensor, const Labels& labels) const {
    ops::AxisMaps maps(tensor.labels.size());
    for (std::size_t axis = 0; axis < maps.size(); ++axis)
      maps[axis].axis = static_cast<int>(labels.find(tensor.labels[axis]));
    check_shape("einsum", shape_of(labels));
    return labels == tensor.labels ? tensor.array : ops::view(tensor.array, shape_of(labels), maps);
  }

  static void sum_unwanted(Tensor& tensor, const Labels& wanted) {
    std::vector<int> axes;
    for (std::size_t axis = 0; axis < tensor.labels.size(); ++axis) {
      if (!has(wanted, tensor.labels[axis])) axes.push_back(static_cast<int>(axis));
    }
    if (axes.empty()) return;
    const DType dtype = tensor.array.dtype();
    tensor = {dtype == bool_ ? any(tensor.array, {axes}) : sum(tensor.array, {.axis = axes, .dtype = dtype}),
              those_of(tensor.labels, [&](char label) { return has(wanted, label); }), tensor.units};
  }

  /// The pair whose product frees the most memory, and of those the one with the least work.
  std::pair<std::size_t, std::size_t> cheapest_pair() const {
    std::tuple<double, double, std::size_t, std::size_t> best{INFINITY, 0, 0, 1};
    for (std::size_t j = 1; j < tensors_.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const Labels& a = tensors_[i].labels;
        const Labels& b = tensors_[j].labels;
        const Labels wanted = wanted_beside(i, j);
        const Labels all = a + those_of(b, [&](char label) { return !has(a, label); });
        const double kept = volume(those_of(all, [&](char label) { return has(wanted, label); }));
        best = std::min(best, {kept - volume(a) - volume(b), volume(all), i, j});
      }
    }
    return {std::get<2>(best), std::get<3>(best)};
  }

  Tensor joined(const Tensor& a, const Tensor& b, const Labels& wanted) const {
    const Labels shared = those_of(a.labels, [&](char label) { return has(b.labels, label); });
    const auto own = [&](char label) { return !has(shared, label); };
    const Labels batch = those_of(shared, [&](char label) { return has(wanted, label); });
    const Labels depth = those_of(shared, [&](char label) { return !has(wanted, label); });
    const Labels rows = those_of(a.labels, own);
    const Labels columns = those_of(b.labels, own);
    const Labels labels = batch + rows + columns;
    // A sum of one term is a product like any other, with the same bits.
    const auto is_summed = [&](char label) { return has(b.units, label) && !has(result_, label); };
    if (depth.empty() && std::ranges::none_of(a.units, is_summed)) {
      const Array left = arranged(a, labels);
      return {left.dtype() == bool_ ? left & arranged(b, labels) : left * arranged(b, labels), labels,
              a.units + b.units};
    }
    const auto matrices = [&](const Tensor& tensor, const Labels& down, const Labels& across) {
      return ops::reshaped(
          arranged(tensor, batch + down + across),
          algebra::extended(shape_of(batch), {element_count(shape_of(down)), element_count(shape_of(across))}));
    };
    check_shape("einsum", shape_of(labels));
    return {ops::reshaped(matmul(matrices(a, rows, depth), matrices(b, depth, columns)), shape_of(labels)), labels,
            a.units + b.units};
  }

  std::map<char, std::int64_t> sizes_;
  std::vector<Tensor> tensors_;
  Labels result_;
};

}  // namespace

Array einsum(std::string_view subscripts, const std::vector<Array>& operands) {
  constexpr std::size_t most_operands = 64;
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string inputs = text.substr(0, arrow) + ',';
  if (const auto count = std::ranges::count(inputs, ','); count != std::ssize(operands))
    fail<ValueError>("einsum: the subscripts are for {} arrays, not {}", count, operands.size());
  if (operands.size() > most_operands) fail<ValueError>("einsum: it takes at most {} arrays", most_operands);
  DType dtype = operands[0].dtype();
  for (const Array& operand : operands) {
    ops::check_same_device("einsum", node_of(operands[0]), node_of(operand));
    dtype = promote("einsum", dtype, operand.dtype());
  }
  DType wide = dtype;
  for (const Array& operand : operands) wide = ops::holding_type(wide, wide, operand.dtype());

  Contraction contraction;
  Labels all;
  int spread = 0;
  std::size_t start = 0;
  for (const Array& operand : operands) {
    const std::string own = inputs.substr(start, inputs.find(',', start) - start);
    start += own.size() + 1;
    const Labels labels = read_labels(own, [&](int letters) {
      spread = std::max(spread, operand.ndim() - letters);
      return operand.ndim() - letters;
    });
    if (std::ssize(labels) != operand.ndim())
      fail<ValueError>("einsum: \"{}\" does not fit the shape {}", own, describe(operand.shape()));
    contraction.add(ops::converted_for("einsum", operand, wide), labels);
    all += labels;
  }

  if (arrow == std::string::npos) {
    Labels single = those_of(all, [&](char label) { return label >= 'A' && std::ranges::count(all, label) == 1; });
    std::ranges::sort(single);
    return astype(contraction.finish(ellipsis_labels(spread) + single), dtype);
  }
  const Labels result = read_labels(text.substr(arrow + 2), [&](int /*letters*/) { return std::exchange(spread, 0); });
  if (spread != 0) fail<ValueError>("einsum: the result needs \"...\" too, for the axes that it stands for");
  for (const char label : result) {
    if (!has(all, label) || std::ranges::count(result, label) != 1)
      fail<ValueError>("einsum: \"{}\" must be in some operand, and in the result only once", label);
  }
  return astype(contraction.finish(result), dtype);
}

}  // namespace isobit
