#pragma once

namespace isobit {

/// What `mpirun` or `srun` has told this process through its environment. Reading it loads no MPI.
struct Launcher {
  int size = 1;        ///< The ranks of the job; 0 if there is a launcher that does not say.
  int local_rank = 0;  ///< Among the ranks on this machine.
  int local_size = 1;
  bool suits_open_mpi = false;  ///< Otherwise it speaks MPICH's protocol, as far as can be told.
};

Launcher launcher();

}  // namespace isobit
