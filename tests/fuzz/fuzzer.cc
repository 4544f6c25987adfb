// libFuzzer's entry. FUZZ_TARGET names the parser.
#include <cstdlib>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  static const std::string target = std::getenv("FUZZ_TARGET");
  fairledger::test::is_taken(target, {bytes, size});
  return 0;
}
