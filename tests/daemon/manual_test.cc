#include "tests/support/program.h"

namespace fairledger::test {
namespace {

using Manual = ProgramTest;

// A block that starts with "$ fairledger" shows the command's whole output, on the example week.
TEST_F(Manual, ShowsWhatTheCommandsReallyPrint) {
  output("run $SOURCE/examples/week.jsonl --ledger week");
  output("backup build/week --ledger week");
  const std::string pages = shell("cat $SOURCE/README.md $SOURCE/docs/*.md").out;
  const std::string prompt = "```\n$ fairledger ";
  int blocks = 0;
  for (std::size_t start = pages.find(prompt); start != std::string::npos;
       start = pages.find(prompt, start), ++blocks) {
    start += prompt.size();
    const std::size_t shown = pages.find('\n', start) + 1;
    EXPECT_EQ(output(pages.substr(start, shown - start - 1)), pages.substr(shown, pages.find("```", shown) - shown));
  }
  EXPECT_GT(blocks, 3);
}

}  // namespace
}  // namespace fairledger::test
