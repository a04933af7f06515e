#include "core/settings.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>

#include <isobit/control.hpp>

#include "core/check.hpp"
#include "core/launcher.hpp"

namespace isobit {
namespace {

constexpr std::array<std::string_view, 4> numerics_names{"standard", "reproducible", "fast", "hopper"};
constexpr int max_threads = 1024;

Numerics parse_numerics(std::string_view context, std::string_view text) {
  const auto* found = std::find(numerics_names.begin(), numerics_names.end(), text);
  if (found == numerics_names.end())
    fail<ValueError>("{}: \"{}\" is no mode; use standard, reproducible, fast or hopper", context, text);
  return static_cast<Numerics>(found - numerics_names.begin());
}

thread_local std::optional<Numerics> scoped_numerics;
constexpr int no_numerics = -1;
std::atomic<int> chosen_numerics = no_numerics;

int initial_thread_count() {
  if (const auto text = environment("ISOBIT_THREADS")) {
    int count = 0;
    const char* end = text->data() + text->size();
    if (std::from_chars(text->data(), end, count).ptr != end || count < 1 || count > max_threads) {
      fail<ValueError>("ISOBIT_THREADS: \"{}\" is not a number from 1 to {}", *text, max_threads);
    }
    return count;
  }
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  // The ranks of one machine share its cores, whether or not the launcher has bound each to its own.
  return std::clamp(static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)) / launcher().local_size, 1, CPU_COUNT(&allowed));
}

std::atomic<int> chosen_thread_count = 0;

}  // namespace

std::optional<std::string> environment(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

JitPolicy jit_policy() {
  const std::string text = environment("ISOBIT_JIT").value_or("auto");
  if (text == "auto") return JitPolicy::automatic;
  if (text == "always") return JitPolicy::always;
  if (text == "never") return JitPolicy::never;
  fail<ValueError>("ISOBIT_JIT: \"{}\" is no policy; use auto, always or never", text);
}

std::string_view name(Numerics mode) { return numerics_names.at(static_cast<std::size_t>(mode)); }

Numerics parse_numerics(std::string_view text) { return parse_numerics("numerics", text); }

Numerics current_numerics() {
  if (const std::optional<Numerics> scoped = scoped_numerics) return *scoped;
  if (const int chosen = chosen_numerics.load(std::memory_order_relaxed); chosen != no_numerics)
    return static_cast<Numerics>(chosen);
  static const Numerics initial =
      parse_numerics("ISOBIT_NUMERICS", environment("ISOBIT_NUMERICS").value_or("standard"));
  return initial;
}

void set_default_numerics(Numerics mode) { chosen_numerics = static_cast<int>(mode); }

NumericsScope::NumericsScope(Numerics mode) : outer_(scoped_numerics) { scoped_numerics = mode; }

NumericsScope::~NumericsScope() { scoped_numerics = outer_; }

int thread_count() {
  if (const int chosen = chosen_thread_count.load(std::memory_order_relaxed); chosen != 0) return chosen;
  static const int initial = initial_thread_count();
  return initial;
}

void set_thread_count(int count) {
  if (count < 1 || count > max_threads)
    fail<ValueError>("set_thread_count: {} is not from 1 to {}", count, max_threads);
  chosen_thread_count = count;
}

std::string_view version() { return ISOBIT_VERSION; }

}  // namespace isobit
