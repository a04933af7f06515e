#include "core/launcher.hpp"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "core/settings.hpp"

namespace isobit {
namespace {

/// An `mpirun` inside a Slurm job leaves Slurm's variables set, so those come last.
int first_of(std::initializer_list<const char*> variables, int otherwise) {
  for (const char* variable : variables) {
    if (const auto text = environment(variable)) return std::max(std::atoi(text->c_str()), 0);
  }
  return otherwise;
}

}  // namespace

Launcher launcher() {
  const bool has_pmix = environment("PMIX_RANK").has_value();
  return {first_of({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
                   has_pmix || environment("PMI_RANK") || environment("PMI_PORT") ? 0 : 1),
          first_of({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}, 0),
          std::max(first_of({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}, 1), 1),
          environment("OMPI_COMM_WORLD_SIZE") || (has_pmix && !environment("PMI_SIZE"))};
}

}  // namespace isobit
