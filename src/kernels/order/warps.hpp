// How the threads and the teams of a GPU share out places.
#pragma once

#include "ir/builder.hpp"

namespace isobit::kernels {

/// The team's number in the order in which the teams start, from element 0 of `counter`, which starts as 0. A team may
/// wait for those with lower numbers, since CUDA promises that started ones go on. NVIDIA's OpenCL promises nothing,
/// but it runs the same PTX on the same scheduler.
inline ir::Value take_ticket(ir::Builder& builder, int counter) {
  const int taken = builder.local_buffer(ir::Type::i32, 1);
  const ir::Value leads = builder.x() == 0;
  builder.store(taken, builder.x(), builder.fetch_add(counter, 0, 1, leads), leads);
  builder.barrier();
  return convert(builder.load(taken, 0), builder.index_type());
}

/// The sums of an integer over the threads of a warp that come before `lane`, and over all of them.
inline std::array<ir::Value, 2> sums_in_warp(ir::Value count, ir::Value lane) {
  ir::Value before = like(count, 0);
  for (int distance = 1; distance < ir::warp_threads; distance *= 2) {
    const auto [lower, upper] = ir::partners(count, distance);
    before = before + select((lane & distance) != 0, lower, 0);
    count = lower + upper;
  }
  return {before, count};
}

}  // namespace isobit::kernels
