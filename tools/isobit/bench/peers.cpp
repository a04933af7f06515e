#include "bench/peers.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "console.hpp"

namespace tool {
namespace {

struct KnownPeer {
  std::string_view name;
  bool on_cpu;
  bool on_gpu;
};

/// Those that are mostly quick come first, so that the others can give up early.
constexpr auto known_peers = std::to_array<KnownPeer>({{"opencv", true, false},
                                                       {"torch-compiled", true, true},
                                                       {"jax", true, true},
                                                       {"torch", true, true},
                                                       {"cupy", false, true},
                                                       {"numpy", true, false},
                                                       {"numpy-avx2", true, false}});

/// The files of peers/ by their names. They travel in the program, which thus needs to find none.
constexpr auto peer_scripts = std::to_array<std::pair<const char*, const char*>>({
#include "peer_scripts.inc"
});

}  // namespace

void check_peer_names(const std::vector<std::string>& names) {
  std::string all = "all";
  for (const KnownPeer& peer : known_peers) all += fmt::format(", {}", peer.name);
  for (const std::string& name : names) {
    if (name != "all" && std::ranges::count(known_peers, name, &KnownPeer::name) == 0)
      throw std::invalid_argument(fmt::format("--only-peers: \"{}\" is no peer; use {}", name, all));
  }
}

Peers::Peers(const Plan& plan, const DeviceSummary& device)
    : plan_(plan),
      gpu_(!device.is_gpu                     ? "-1"
           : device.name.starts_with("cuda:") ? device.name.substr(5)
                                              : "0") {
  if (plan.peers.empty()) return;
  for (const auto& [name, text] : peer_scripts) write_file(plan.problem_folder + '/' + name, text, std::ios::trunc);
  for (const KnownPeer& peer : known_peers) {
    const bool is_wanted = std::ranges::count(plan.peers, "all") + std::ranges::count(plan.peers, peer.name) != 0;
    if (!is_wanted || !(device.is_gpu ? peer.on_gpu : peer.on_cpu)) continue;
    processes_.emplace_back().summary.name = peer.name;
    launch(processes_.back());
  }
  for (Process& process : processes_) greet(process);
}

void Peers::launch(Process& process) const {
  std::map<std::string, std::string> variables;
  // Like isobit's pool, malloc is to keep freed memory and ask for huge pages. Otherwise a peer spends most of a large
  // operation on page faults. The user's own settings come last, and so count. glibc 2.39 ignores a list that ends in a
  // colon.
  if (gpu_ == "-1") {
    const char* own = std::getenv("GLIBC_TUNABLES");
    variables["GLIBC_TUNABLES"] =
        fmt::format("glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x10000000000:glibc.malloc.hugetlb=1{}{}",
                    own && *own ? ":" : "", own ? own : "");
  }
  if (process.summary.name == "numpy-avx2") variables["NPY_DISABLE_CPU_FEATURES"] = "X86_V4 AVX512_ICL AVX512_SPR";
  process.worker.emplace(std::vector{plan_.python, plan_.problem_folder + "/worker.py", process.summary.name, gpu_},
                         variables);
}

void Peers::greet(Process& process) const {
  const Worker::Reply reply = process.worker->ask("{}", std::max(plan_.timeout, least_setup_seconds));
  const auto answer = reply.ending == Worker::Ending::answered ? nlohmann::json::parse(reply.text)
                                                               : nlohmann::json{{"absence", reply.text}};
  process.summary.version = answer.value("version", "");
  process.summary.absence = answer.value("absence", "");
  if (!process.summary.absence.empty()) process.worker.reset();
}

std::vector<PeerSummary> Peers::summaries() const {
  std::vector<PeerSummary> all;
  for (const Process& process : processes_) all.push_back(process.summary);
  return all;
}

std::vector<PeerTime> Peers::solve(const std::string& problem) {
  std::vector<PeerTime> times;
  auto request = nlohmann::json::parse(problem);
  request["times"] = nlohmann::json::array();
  for (Process& process : processes_) {
    if (!process.worker || interrupt_signal() != 0) continue;
    const Worker::Reply reply = process.worker->ask(request.dump(), plan_.timeout);
    if (reply.ending == Worker::Ending::answered) {
      const auto answer = nlohmann::json::parse(reply.text);
      const PeerTime time{process.summary.name, answer.at("seconds"), answer.at("way"), answer.at("message")};
      if (time.seconds > 0 || !time.message.empty()) times.push_back(time);
      if (time.seconds > 0) request["times"].push_back(time.seconds);
    } else if (interrupt_signal() == 0) {
      times.push_back({.peer = process.summary.name, .message = reply.text});
      launch(process);
      greet(process);
    }
  }
  return times;
}

}  // namespace tool
