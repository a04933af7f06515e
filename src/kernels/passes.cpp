#include "kernels/passes.hpp"

#include <algorithm>

namespace isobit::kernels {

void Passes::add(Routine routine, const std::vector<Operand>& read, const std::vector<Operand>& written) {
  Pass pass{0, {}, {}, routine.grid, routine.work};
  routine.outputs.clear();
  for (std::size_t i = 0; i < read.size(); ++i) {
    routine.input(i).dtype = read[i].dtype;
    pass.buffers.push_back(read[i].buffer);
  }
  for (const Operand& output : written) {
    routine.outputs.push_back({output.dtype, {}});
    pass.buffers.push_back(output.buffer);
  }
  Signature signature;
  signature.schedule.index_type = routine.is_wide() ? ir::Type::i64 : ir::Type::i32;
  routine.append_words(pass.words, signature.schedule.index_type);
  const Hash key = routine.key({&signature, 1});
  pass.kernel = std::ranges::find(kernels, key, &Kernel::key) - kernels.begin();
  if (pass.kernel == kernels.size()) kernels.push_back({std::move(routine), signature, key});
  // To start the interpreter costs about as much as this.
  kernels[pass.kernel].work += pass.work + (1 << 14);
  list.push_back(std::move(pass));
}

}  // namespace isobit::kernels
