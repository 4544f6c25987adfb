#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/fuzz/targets.h"

namespace fairledger::test {
namespace {

// A file named good-* is a seed or a find that must be taken. Any other once broke a parser, and must be refused.
TEST(FuzzInputs, AreTakenOrCleanlyRefused) {
  int inputs = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(SOURCE_FOLDER "/tests/fuzz/inputs")) {
    if (const std::filesystem::path& path = entry.path(); entry.is_regular_file()) {
      const std::string bytes = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
      EXPECT_EQ(is_taken(path.parent_path().filename(), bytes), path.filename().native().starts_with("good-")) << path;
      ++inputs;
    }
  }
  EXPECT_GT(inputs, 20);
}

}  // namespace
}  // namespace fairledger::test
