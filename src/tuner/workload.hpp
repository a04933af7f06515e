// A workload's text, and the call that it stands for.
#pragma once

#include <functional>
#include <map>

#include <isobit/nn.hpp>

#include "core/shape.hpp"

namespace isobit::tune {

/// The kind and the fields of a workload, with those that its text leaves out filled in.
class Workload {
 public:
  /// Throws a ValueError that names what is wrong.
  explicit Workload(std::string_view text);

  const std::string& kind() const { return kind_; }
  /// As the call that has this workload spells it.
  const std::string& text() const { return text_; }
  DType dtype() const { return dtype_; }
  /// These two are of a convolution.
  Shape image_shape() const;
  nn::Conv2dOptions options() const;
  std::int64_t operator()(const std::string& field, int part = 0) const { return numbers_.at(field).at(part); }

 private:
  void read_field(const std::string& field, const std::string& value, std::size_t parts);

  std::string kind_;
  std::string text_;
  DType dtype_ = float32;
  std::map<std::string, std::vector<std::int64_t>> numbers_;
};

/// A workload's call, on seeded inputs.
struct Problem {
  std::function<Array()> run;
  /// The right result, on the CPU, and how far off each element may be.
  std::function<std::array<Array, 2>()> reference;
};

Problem make_problem(const Workload& workload, const Device& device);

}  // namespace isobit::tune
