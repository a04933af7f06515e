// Where a call asks how to run.
#pragma once

#include "backend/device.hpp"
#include "tune/space.hpp"
#include "tune/workload_text.hpp"

namespace isobit::tune {

struct Chosen {
  Choice choice;
  std::string text;  ///< For `explain`: the choice, where it came from, and its workload.
};

/// The forced choice, else the log's best that fits, else the usual one. `offer` must depend on the workload, the
/// device and the numerics alone: it is called once for them.
std::shared_ptr<const Chosen> choose(const backend::Device& device, const std::string& workload,
                                     const std::function<Space()>& offer, const Choice& forced = {});

/// While it lives, this thread's calls with its workload take its choice, and leave it their space.
class Trial {
 public:
  Trial(const std::string& text, const Choice& tried);
  ~Trial();
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  std::string workload;
  Choice choice;
  Space space;
  std::shared_ptr<const Chosen> chosen;
};

}  // namespace isobit::tune
