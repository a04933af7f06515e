// The bridge between the public handles and what they stand for.
#pragma once

#include <tuple>

#include <isobit/array.hpp>
#include <isobit/kernel.hpp>
#include <isobit/lanes.hpp>

#include <isobit/random.hpp>
#include "backend/device.hpp"
#include "core/check.hpp"
#include "graph/node.hpp"
#include "ops/base/outer_arrays.hpp"

namespace isobit {

struct detail::Access {
  static graph::Node& node(const Array& array) {
    if (array.node_ == nullptr)
      fail<ValueError>("this Array holds nothing, as it is new or was moved from; assign to it first");
    graph::Node& held = *static_cast<graph::Node*>(array.node_);
    ops::OuterArrays::note_read(array, held);
    return held;
  }

  static std::uint64_t trace_of(const Array& array) {
    return array.node_ != nullptr ? static_cast<const graph::Node*>(array.node_)->trace : 0;
  }

  static Array array(graph::NodeRef node) {
    Array result;
    if (node->counts.load(std::memory_order_relaxed) == 1) {
      node->counts.store(graph::Node::one_handle + 1, std::memory_order_relaxed);
    } else {
      node->counts.fetch_add(graph::Node::one_handle, std::memory_order_relaxed);
    }
    result.node_ = node.release();
    ops::OuterArrays::note_made(result);
    return result;
  }

  static bool holds(const Array& handle) { return handle.node_ != nullptr; }
  /// Fills an empty handle as if it had always held `value`, so no captured function takes that for a write.
  static void fill(Array& handle, Array value) { std::swap(handle.node_, value.node_); }

  static backend::Device& state(const Device& device) { return *static_cast<backend::Device*>(device.state_); }

  static Device device(backend::Device& state) {
    Device result;
    result.state_ = &state;
    return result;
  }

  /// Null for a plain number.
  static const Array* array(const Operand& operand) { return operand.array_; }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  static const Scalar& scalar(const Operand& operand) { return *operand.scalar_; }
  static auto fields(const Generator& generator) {
    return std::tie(generator.state_, generator.key_, generator.batch_);
  }
  static void set_scope(Generator& generator, const Generator& like) { generator.batch_ = like.batch_; }
  static void advance(Generator& generator) { ++generator.state_.counter; }
  static const auto& value(const Index& index) { return index.value_; }
  static auto fields(const image::Footprint& footprint) { return std::tie(footprint.sides_, footprint.mask_); }
  /// Of an `nn::Padding`.
  static bool is_same(const auto& padding) { return padding.is_same_; }
  static const Scalar& literal(const lanes::Value& value) { return value.literal_; }
  static int& number(lanes::Value& value) { return value.number_; }
  static int number(const lanes::Value& value) { return value.number_; }
  /// Of a value or a builder of `lanes`.
  template <class T>
  static auto& recording(T& owner) {
    return owner.recording_;
  }
  static auto fields(const KernelArgument& argument) {
    return std::tie(argument.array_, argument.output_, argument.bytes_);
  }
};

using detail::Access;

inline graph::Node& node_of(const Array& array) { return Access::node(array); }
inline graph::NodeRef ref_of(const Array& array) { return graph::NodeRef(&Access::node(array)); }

}  // namespace isobit
