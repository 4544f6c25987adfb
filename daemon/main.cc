#include <malloc.h>

#include "daemon/cli/commands.h"

int main(int argc, char** argv) {
  // Handing memory back to the system and faulting it in again slows every replay.
  constexpr int kept_free = 64 << 20;
  mallopt(M_TRIM_THRESHOLD, kept_free);
  mallopt(M_MMAP_THRESHOLD, kept_free / 2);
  return fairledger::cli::run_program(argc, argv);
}
