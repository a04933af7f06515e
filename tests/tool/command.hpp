// Runs the programs and scripts through a shell, as a user runs them.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "scratch_folder.hpp"

namespace tool {

using Json = nlohmann::json;

struct Finished {
  int status;
  std::string out;
  std::string err;
};

class Command : public testing::Test {
 protected:
  /// Runs `line` in a scratch folder, which also holds the kernel cache.
  Finished shell(const std::string& line) const {
    const std::string setting =
        "cd '" + folder_.path() + "' && export ISOBIT_CACHE_DIR=\"$PWD/cache\" ISOBIT_TUNING_LOG=\"$PWD/log\" && ";
    const int status = std::system((setting + '(' + line + ") >out 2>err").c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents("out"), contents("err")};
  }

  Finished isobit(const std::string& arguments) const { return shell("'" TOOL "' " + arguments); }

  Json json(const std::string& arguments) const {
    const Finished finished = isobit(arguments + " --json");
    EXPECT_EQ(finished.status, 0) << finished.err;
    Json document = Json::parse(finished.out);
    EXPECT_EQ(document["format_version"], 1);
    return document;
  }

  std::string path(const std::string& name) const { return folder_.path() + '/' + name; }

  void write(const std::string& name, const std::string& text) const {
    std::ofstream(path(name), std::ios::binary) << text;
  }

  std::string contents(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path(name)).rdbuf();
    return text.str();
  }

 private:
  ScratchFolder folder_;
};

inline testing::AssertionResult has(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos) << '"' << part << "\" in:\n" << text;
}

}  // namespace tool
