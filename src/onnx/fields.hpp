// Protobuf's fields. protozero only asserts that a field has the wire type that is asked for, so these check it.
#pragma once

#include <protozero/pbf_reader.hpp>

#include <string_view>
#include <vector>

#include "core/check.hpp"

namespace isobit::onnx::proto {

class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() { return reader_.next(); }
  std::uint32_t tag() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  /// Of a text or a message.
  std::string_view bytes() {
    require(protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }
  std::string text() { return std::string(bytes()); }

  /// An int64, a float or a double.
  template <class Number>
  Number number() {
    if constexpr (std::is_same_v<Number, float>) {
      require(protozero::pbf_wire_type::fixed32);
      return reader_.get_float();
    } else if constexpr (std::is_same_v<Number, double>) {
      require(protozero::pbf_wire_type::fixed64);
      return reader_.get_double();
    } else {
      require(protozero::pbf_wire_type::varint);
      return reader_.get_int64();
    }
  }

  /// A repeated field may be packed or not.
  template <class Number>
  void append_to(std::vector<Number>& numbers) {
    const auto append = [&](const auto& packed) {
      for (const Number it : packed) numbers.push_back(it);
    };
    if (reader_.wire_type() != protozero::pbf_wire_type::length_delimited) {
      numbers.push_back(number<Number>());
    } else if constexpr (std::is_same_v<Number, float>) {  // NOLINT(bugprone-branch-clone)
      append(reader_.get_packed_float());
    } else if constexpr (std::is_same_v<Number, double>) {
      append(reader_.get_packed_double());
    } else {
      append(reader_.get_packed_int64());
    }
  }

 private:
  void require(protozero::pbf_wire_type type) const {
    if (reader_.wire_type() != type)
      fail<FileError>("it is damaged, or no ONNX model: field {} has another type", tag());
  }

  protozero::pbf_reader reader_;
};

}  // namespace isobit::onnx::proto
