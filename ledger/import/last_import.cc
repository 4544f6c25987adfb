#include "ledger/import/last_import.h"

#include <fstream>

namespace fairledger {

void note_import(const std::filesystem::path& ledger) {
  std::ofstream(ledger / "fairledger.imported") << "This file was written at the last import.\n";
}

Duration time_since_import(const std::filesystem::path& ledger) {
  const std::filesystem::path note = ledger / "fairledger.imported";
  const auto written =
      std::filesystem::last_write_time(std::filesystem::exists(note) ? note : ledger / "fairledger.head");
  return std::chrono::floor<Duration>(std::chrono::file_clock::now() - written);
}

}  // namespace fairledger
