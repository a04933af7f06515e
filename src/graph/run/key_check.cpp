#include "graph/run/key_check.hpp"

#include <map>
#include <mutex>
#include <tuple>

#include "core/check.hpp"
#include "core/settings.hpp"

namespace isobit::graph {

void check_key(const Job& job, const backend::Device& device) {
  static const bool is_on = environment("ISOBIT_CHECK_KEYS") == "1";
  if (!is_on || !job.call || job.is_native()) return;
  // Every caller holds a queue's mutex, so a fork never finds this one held.
  static std::mutex mutex;
  static auto& first_programs =
      *new std::map<std::tuple<const backend::Device*, std::uint64_t, std::uint64_t>, ir::Program>;
  const Hash key = job.key();
  const ir::Program program = job.generate();
  const std::lock_guard lock(mutex);
  if (first_programs.try_emplace({&device, key.high, key.low}, program).first->second != program)
    internal_error(
        fmt::format("the key of the routine \"{}\" to hold all that its program depends on", job.call->routine.name));
}

}  // namespace isobit::graph
