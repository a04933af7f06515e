#include "backend/network/mpi.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include "backend/library_folders.hpp"
#include "core/check.hpp"
#include "core/launcher.hpp"
#include "core/settings.hpp"

namespace isobit::backend {
namespace {

template <class... Arguments>
int call_mpi(const SharedLibrary& library, const char* name, Arguments... arguments) {
  int (*const function)(Arguments...) = library[name];
  return function(arguments...);
}

bool has_symbol(const SharedLibrary& library, const char* name) {
  return static_cast<void*>(library.if_present(name)) != nullptr;
}

/// What `MPI_Initialized` or `MPI_Finalized` says.
bool mpi_flag(const SharedLibrary& library, const char* name) {
  int flag = 0;
  call_mpi(library, name, &flag);
  return flag != 0;
}

/// The sonames, by family, the likeliest first.
std::vector<std::vector<std::string>> mpi_names() {
  std::vector<std::vector<std::string>> names{
      {"libmpi.so.12", "libmpich.so.12"}, {"libmpi.so.40"}, {"libmpi_abi.so.1"}};
  if (launcher().suits_open_mpi) std::swap(names[0], names[1]);
  return names;
}

std::optional<SharedLibrary> loaded_mpi() {
  // A program that links Open MPI holds the objects that are its handles, and the library's own copies go unused.
  if (auto program = SharedLibrary::open(""); program && has_symbol(*program, "MPI_Initialized")) return program;
  for (const std::vector<std::string>& family : mpi_names()) {
    for (const std::string& name : family) {
      if (auto library = SharedLibrary::already_loaded(name)) return library;
    }
  }
  return {};
}

}  // namespace

std::optional<SharedLibrary> Mpi::find() {
  std::optional<SharedLibrary> loaded = loaded_mpi();
  if (loaded && mpi_flag(*loaded, "MPI_Initialized")) return loaded;
  if (launcher().size == 1) return {};
  if (loaded) return loaded;
  std::vector<std::string> paths;
  const std::vector<std::filesystem::path> folders = library_folders();
  for (const std::vector<std::string>& family : mpi_names()) {
    for (const std::filesystem::path& folder : folders) {
      for (const std::string& name : family) paths.push_back(folder / name);
    }
  }
  if (environment("ISOBIT_MPI")) return SharedLibrary("ISOBIT_MPI", {}, "");
  for (const std::string& path : paths) {
    if (auto library = SharedLibrary::open(path)) return library;
  }
  fail<DistributedError>(
      "a launcher has started this process, but {} was not found; install the launcher's MPI or set ISOBIT_MPI to its "
      "path",
      mpi_names()[0][0]);
}

Mpi::Constants Mpi::constants_of(const SharedLibrary& library) {
  // A library that has this function gives -1 unless it was built for the standard ABI.
  int major = -1;
  int minor = -1;
  if (has_symbol(library, "MPI_Abi_get_version")) call_mpi(library, "MPI_Abi_get_version", &major, &minor);
  if (major > 0) return {0x101, 0x102, 0x247, 0x143, -1, 4096};
  if (!has_symbol(library, "ompi_mpi_comm_world")) return {0x44000000, 0x44000001, 0x4c00010d, 0x54000001, -2, 3};
  const auto object = [&](const char* name) { return reinterpret_cast<Handle>(static_cast<void*>(library[name])); };
  return {object("ompi_mpi_comm_world"),
          object("ompi_mpi_comm_self"),
          object("ompi_mpi_byte"),
          object("ompi_mpi_errors_return"),
          -1,
          3};
}

Mpi::Mpi(SharedLibrary library, void (*before_finalize)())
    : library_(std::move(library)), constants_(constants_of(library_)) {
  if (mpi_flag(library_, "MPI_Finalized")) fail<DistributedError>("the program has ended MPI; finalize it later");
  is_ours_ = !mpi_flag(library_, "MPI_Initialized");
  // The program may use MPI too, from any thread.
  if (int provided = 0; is_ours_)
    check(call_mpi(library_, "MPI_Init_thread", nullptr, nullptr, constants_.thread_multiple, &provided));
  check(call_mpi(library_, "MPI_Query_thread", &thread_level_));
  check(call_mpi(library_, "MPI_Comm_dup", constants_.world, &communicator_));
  check(call_mpi(library_, "MPI_Comm_set_errhandler", communicator_, constants_.errors_return));
  check(call_mpi(library_, "MPI_Comm_rank", communicator_, &rank_));
  check(call_mpi(library_, "MPI_Comm_size", communicator_, &size_));
  // Under another MPI's launcher, each process would take itself for the whole job.
  if (const int started = launcher().size; started > 1 && size_ == 1)
    fail<DistributedError>(
        "the launcher has started {} ranks, but {} sees only this one; use that MPI's own launcher, or set ISOBIT_MPI "
        "to "
        "the launcher's library",
        started, library_.file_of("MPI_Isend"));

  // MPI_Finalize first deletes the attributes of MPI_COMM_SELF, while all else still works.
  int (*const copy)(Handle, int, void*, void*, void*, int*) = [](Handle, int, void*, void*, void*, int* is_copied) {
    return *is_copied = 0;
  };
  int (*const remove)(Handle, int, void*, void*) = [](Handle, int, void* function, void*) {
    reinterpret_cast<void (*)()>(function)();
    return 0;
  };
  int key = 0;
  check(call_mpi(library_, "MPI_Comm_create_keyval", copy, remove, &key, nullptr));
  check(call_mpi(library_, "MPI_Comm_set_attr", constants_.self, key, reinterpret_cast<void*>(before_finalize)));
}

void Mpi::check(int result) const {
  if (result == 0) return;
  std::array<char, 2048> text{};
  int length = 0;
  call_mpi(library_, "MPI_Error_string", result, text.data(), &length);
  fail<DistributedError>("MPI failed: {}", text.data());
}

Mpi::Handle Mpi::send(const void* data, std::size_t bytes, int peer, int tag) const {
  Handle request = 0;
  check(isend_(data, static_cast<int>(bytes), constants_.byte, peer, tag, communicator_, &request));
  return request;
}

Mpi::Handle Mpi::receive(void* data, std::size_t bytes, int peer, int tag) const {
  Handle request = 0;
  check(irecv_(data, static_cast<int>(bytes), constants_.byte, peer == anyone ? constants_.any_source : peer, tag,
               communicator_, &request));
  return request;
}

bool Mpi::is_done(Handle& request) const {
  int flag = 0;
  std::array<std::uint64_t, 8> status;  // More than any MPI's.
  check(test_(&request, &flag, status.data()));
  return flag != 0;
}

void Mpi::finalize() const {
  if (is_ours_ && !mpi_flag(library_, "MPI_Finalized")) call_mpi(library_, "MPI_Finalize");
}

void Mpi::abort(int status) const {
  std::fflush(nullptr);
  call_mpi(library_, "MPI_Abort", constants_.world, status);
  _exit(status);
}

}  // namespace isobit::backend
