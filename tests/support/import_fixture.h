#pragma once

#include "tests/support/program.h"

namespace fairledger::test {

class ImportTest : public ProgramTest {
 protected:
  // The usage of a new ledger that has these files, one import each.
  Json usage_of(const std::vector<std::string>& files, const std::string& flags = "") {
    shell("rm -rf ledger");
    for (const std::string& text : files) {
      import(text, flags);
    }
    return json("usage --by user,role");
  }
  std::string import(const std::string& file, const std::string& flags = "") {
    write("dump", file);
    return output("import dump " + flags);
  }
  Json used_in(const std::string& file, const std::string& flags = "") {
    return usage_of({file}, flags)["total"]["used"];
  }
  Json used(const std::string& flags = "") { return json("usage " + flags)["total"]["used"]; }
  std::string refusal_of(const std::string& file, const std::string& flags = "") {
    write("dump", file);
    return refusal("import dump --ledger refused " + flags);
  }
  // The lines of the log that are of this type.
  Json logged(const std::string& type) {
    Json lines = Json::array();
    std::istringstream log(output("log"));
    for (std::string line; std::getline(log, line);) {
      if (Json each = Json::parse(line); each["type"] == type) {
        lines.push_back(std::move(each));
      }
    }
    return lines;
  }
};

}  // namespace fairledger::test
