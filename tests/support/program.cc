#include "tests/support/program.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <fstream>
#include <sstream>

#include "allocator/text.h"

namespace fairledger::test {

Finished ProgramTest::shell(const std::string& line) const {
  write(".line",
        fmt::format("cd \"$(dirname \"$0\")\"\nPATH='{}':$PATH SOURCE='{}'\n{}\n", BUILD_FOLDER, SOURCE_FOLDER, line));
  const int status =
      std::system(fmt::format("bash '{0}.line' >'{0}.out' 2>'{0}.err' </dev/null", path("").native()).c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".err")};
}

Finished ProgramTest::fairledger(const std::string& arguments) const {
  return shell("fairledger " + arguments + (arguments.find("--ledger") == std::string::npos ? " --ledger ledger" : ""));
}

std::string ProgramTest::output(const std::string& arguments) const {
  const Finished finished = fairledger(arguments);
  EXPECT_EQ(finished.status, 0) << arguments << "\n" << finished.err;
  return finished.out;
}

std::string ProgramTest::refusal(const std::string& arguments) const {
  const Finished finished = fairledger(arguments);
  EXPECT_EQ(finished.status, 2) << arguments << "\n" << finished.err;
  EXPECT_EQ(finished.out, "") << arguments;
  return finished.err;
}

void ProgramTest::write(const std::string& name, std::string_view text) const {
  std::ofstream(path(name), std::ios::binary) << text;
}

std::string ProgramTest::read(const std::string& name) const {
  return (std::ostringstream() << std::ifstream(path(name), std::ios::binary).rdbuf()).str();
}

Json row_of(const Json& rows, const std::string& key, const std::string& name) {
  for (const Json& row : rows) {
    if (row.value(key, "") == name) {
      return row;
    }
  }
  ADD_FAILURE() << "no row has " << key << " " << name << " in " << rows.dump();
  return Json::object();
}

std::string notes_of(const Json& result) {
  return fmt::to_string(fmt::join(result.at("notes").get<std::vector<std::string>>(), "\n"));
}

std::string events(std::string_view lines) {
  std::string text;
  for (const std::string_view line : split(lines, "\n")) {
    const std::vector<std::string_view> words = split(line, " ");
    Json event{{"t", Json::parse(words.at(0))}, {"type", words.at(1)}};
    for (std::size_t i = 2; i < words.size(); ++i) {
      const std::size_t equals = words[i].find('=');
      const std::string_view value = words[i].substr(equals + 1);
      event[std::string(words[i].substr(0, equals))] = Json::accept(value) ? Json::parse(value) : Json(value);
    }
    text += event.dump() + "\n";
  }
  return text;
}

}  // namespace fairledger::test
