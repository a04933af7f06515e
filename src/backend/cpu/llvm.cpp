#include "backend/cpu/llvm.hpp"

#include <filesystem>
#include <vector>

#include "backend/cpu/target.hpp"
#include "backend/library_folders.hpp"
#include "backend/shared_library.hpp"
#include "core/check.hpp"
#include "core/room.hpp"

namespace isobit::backend::cpu {
namespace {

std::vector<std::string> library_names() {
  // A wheel has its own.
  for (const std::filesystem::path& file : entries_like(own_folder(), "libisobit-LLVM-*.so")) return {file};
  // The oldest version comes first: it is the quickest to load and to compile with.
  std::vector<std::string> names{"libLLVM-15.so.1", "libLLVM-16.so.1", "libLLVM-17.so.1"};
  for (int version = 18; version <= 30; ++version) names.push_back(fmt::format("libLLVM.so.{}.1", version));
  for (int version = 15; version <= 30; ++version) names.push_back(fmt::format("libLLVM-{}.so", version));
  return names;
}

using Handle = std::unique_ptr<void, void (*)(void*)>;

// From llvm-c/TargetMachine.h.
constexpr int code_gen_level_less = 1;
constexpr int reloc_pic = 2;
constexpr int code_model_small = 3;
constexpr int object_file = 1;

}  // namespace

/// These few functions of the C API take only opaque handles and are the same in every version, so the build needs no
/// LLVM headers.
struct Llvm::Api {
  SharedLibrary library{"ISOBIT_LLVM", library_names(), "install LLVM 15 or newer (the package libllvm16)"};
  char* (*host_name)() = library["LLVMGetHostCPUName"];
  char* (*host_features)() = library["LLVMGetHostCPUFeatures"];
  void (*dispose_message)(char*) = library["LLVMDisposeMessage"];
  int (*find_target)(const char*, void**, char**) = library["LLVMGetTargetFromTriple"];
  void* (*create_machine)(void*, const char*, const char*, const char*, int, int,
                          int) = library["LLVMCreateTargetMachine"];
  void (*dispose_machine)(void*) = library["LLVMDisposeTargetMachine"];
  void* (*create_context)() = library["LLVMContextCreate"];
  void (*dispose_context)(void*) = library["LLVMContextDispose"];
  void* (*create_buffer)(const char*, std::size_t, const char*, int) = library["LLVMCreateMemoryBufferWithMemoryRange"];
  const char* (*buffer_start)(void*) = library["LLVMGetBufferStart"];
  std::size_t (*buffer_size)(void*) = library["LLVMGetBufferSize"];
  void (*dispose_buffer)(void*) = library["LLVMDisposeMemoryBuffer"];
  int (*parse)(void*, void*, void**, char**) = library["LLVMParseIRInContext"];
  int (*verify)(void*, int, char**) = library["LLVMVerifyModule"];
  void* (*create_pass_options)() = library["LLVMCreatePassBuilderOptions"];
  void (*dispose_pass_options)(void*) = library["LLVMDisposePassBuilderOptions"];
  void* (*run_passes)(void*, const char*, void*, void*) = library["LLVMRunPasses"];
  int (*emit)(void*, void*, int, char**, void**) = library["LLVMTargetMachineEmitToMemoryBuffer"];
  void* target = nullptr;

  std::string take(char* message) const {
    std::string text = message == nullptr ? "" : message;
    dispose_message(message);
    return text;
  }

  /// Runs a function that reports through its last argument.
  template <class Step>
  void check(Step step) const {
    char* message = nullptr;
    const bool failed = step(&message) != 0;
    const std::string text = take(message);
    if (failed) fail<DeviceError>("LLVM failed: {}", text);
  }
};

Llvm::Llvm() {
  // LLVM aborts when it cannot allocate, even while it loads.
  if (constexpr std::size_t library_bytes = std::size_t{224} << 20; !has_room(library_bytes))
    fail<DeviceError>("LLVM needs {} MiB of address space; raise the process's limit (ulimit -v)", library_bytes >> 20);
  auto api = std::make_unique<Api>();
  for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"}) {
    void (*initialize)() = api->library[fmt::format("LLVMInitialize{}{}", host_target().llvm_name, part).c_str()];
    initialize();
  }
  api->check([&](char** message) {
    return api->find_target(std::string(host_target().triple).c_str(), &api->target, message);
  });
  processor_ = api->take(api->host_name());
  features_ = api->take(api->host_features()) + std::string(host_target().extra_features);
  const std::filesystem::path file = api->library.file_of("LLVMContextCreate");
  version_ = file.filename();
  target_ = fmt::format("{} {} {} {}", version_, std::filesystem::file_size(file), processor_, features_);
  api_ = std::move(api);
}

Llvm::~Llvm() = default;

std::string Llvm::compile(const std::string& text) const {
  if (const std::size_t needed = (std::size_t{16} << 20) + 128 * text.size(); !has_room(needed)) {
    fail<MemoryError>(
        "compiling a kernel needs {} MiB of address space; free some arrays or raise the process's limit (ulimit -v)",
        needed >> 20);
  }
  const Api& api = *api_;
  const Handle machine(api.create_machine(api.target, std::string(host_target().triple).c_str(), processor_.c_str(),
                                          features_.c_str(), code_gen_level_less, reloc_pic, code_model_small),
                       api.dispose_machine);
  // The context owns the module, and the parser takes the buffer.
  const Handle context(api.create_context(), api.dispose_context);
  void* module = nullptr;
  api.check([&](char** message) {
    return api.parse(context.get(), api.create_buffer(text.c_str(), text.size(), "kernel", 1), &module, message);
  });
  constexpr int return_status = 2;
  api.check([&](char** message) { return api.verify(module, return_status, message); });

  // The text is already vector code, so it needs only its variables put in registers and its invariants hoisted.
  const Handle options(api.create_pass_options(), api.dispose_pass_options);
  expect(api.run_passes(module, "function(mem2reg,early-cse,loop-mssa(licm))", machine.get(), options.get()) == nullptr,
         "LLVM to know its basic passes");

  void* output = nullptr;
  api.check([&](char** message) { return api.emit(machine.get(), module, object_file, message, &output); });
  const Handle object(output, api.dispose_buffer);
  return {api.buffer_start(output), api.buffer_size(output)};
}

}  // namespace isobit::backend::cpu
