#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "ledger/os/scratch_folder.h"

namespace fairledger::test {

using Json = nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

// Runs the built program as a user would, in a folder of its own.
class ProgramTest : public ::testing::Test {
 protected:
  // A line for the shell, in which `fairledger` is the built program and $SOURCE the project's folder.
  Finished shell(const std::string& line) const;
  // These fail the test unless the program exits with 0, or with 2. They add `--ledger ledger` if none is named.
  std::string output(const std::string& arguments) const;
  Json json(const std::string& arguments) const { return Json::parse(output(arguments + " --format json")); }
  std::string refusal(const std::string& arguments) const;
  Finished fairledger(const std::string& arguments) const;

  void write(const std::string& name, std::string_view text) const;
  std::string read(const std::string& name) const;
  std::filesystem::path path(const std::string& name) const { return folder_ / name; }

 private:
  ScratchFolder folder_;
};

// The row of a result's list whose `key` is `name`. Fails the test if there is none.
Json row_of(const Json& rows, const std::string& key, const std::string& name);

// All notes of a result, as one text.
std::string notes_of(const Json& result);

// Events in a short form, one a line, as JSON Lines: "0 agent_added agent=a1 resources=cpus:4". A value that starts
// like JSON is taken as JSON.
std::string events(std::string_view lines);

}  // namespace fairledger::test
