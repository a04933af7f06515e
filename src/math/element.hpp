// How an element of each of the 15 types lives in a lane, and how it changes type.
#pragma once

#include <vector>

#include <isobit/dtype.hpp>

#include "ir/builder.hpp"

namespace isobit::math {

using ir::Value;

/// A 16-bit float is held as the f32 of the same value, and a complex number as two parts.
struct Element {
  DType dtype = float32;
  Value real = {};
  Value imag = {};
};

/// The type that an element, or each part of it, is held in.
ir::Type lane_type(DType dtype);

/// The type that a buffer of `dtype` is read as. Only complex128 takes two of them an element.
ir::Type memory_type(DType dtype);

/// The element whose memory holds `word`; for complex128, `word` and `second`.
Element decode(DType dtype, Value word, Value second = {});

/// The word that holds `element` in memory; for complex128, the first of the two.
Value encode(const Element& element);

/// The element at `index` of a buffer of `dtype`.
Element load(ir::Builder& builder, DType dtype, int buffer, Value index, Value mask = {});
/// `count` consecutive ones; a power of two from 2 to 8, or to 16 for a type of one word.
std::vector<Element> load_run(DType dtype, int buffer, Value index, int count);
void store(int buffer, Value index, const Element& element, Value mask = {});

/// `element` with its f32 rounded to a value of its own type, if that is a 16-bit float.
Element rounded(const Element& element);

/// `element` in another type, rounded once. Integers wrap, and floats saturate to integers with NaN giving 0.
Element cast(const Element& element, DType dtype);

/// `a * b + c` by fused multiply-adds, for a complex type two to each part, with the real part of `a` first.
Element multiply_add(const Element& a, const Element& b, const Element& c);

/// The value of the real float type of `a` that follows it in the direction of `b`.
Element next_after(const Element& a, const Element& b);

/// `a` where `condition` holds, else `b`.
Element select(Value condition, const Element& a, const Element& b);

}  // namespace isobit::math
