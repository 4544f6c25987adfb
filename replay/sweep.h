#pragma once

#include <string>
#include <vector>

#include "replay/replay.h"

// Replays every combination of some settings, on one machine or in shards.
namespace fairledger {

struct Variation {
  std::string key;
  std::vector<std::string> values;
};

// "KEY=A,B,C" or "KEY=FROM..TO" for each flag. A key that several flags name takes each flag's value whole.
std::vector<Variation> parse_variations(const std::vector<std::string>& flags);

struct Shard {
  std::uint64_t index = 1;
  std::uint64_t count = 1;
};

struct SweepQuery {
  static constexpr std::uint64_t max_combinations = 10'000;

  ReplayQuery replay;  // its candidate is what every combination starts from
  std::vector<Variation> variations;
  Shard shard;
  unsigned threads = 0;  // 0 is one for each core
};

struct SweepReport {
  struct Row {
    std::uint64_t combination = 0;  // from 0, the last key varying fastest
    std::vector<std::string> values;
    Outcome outcome;
    bool unbeaten = false;
  };

  LedgerHead ledger;
  std::string history;  // decided, observed or simulated
  Notes notes;
  std::size_t caveats = 0;
  std::string question;  // a digest of all that the rows depend on, the ledger aside
  std::uint64_t combinations = 0;
  Shard shard;
  std::vector<std::string> keys;
  Outcome baseline;
  std::vector<Row> rows;
  std::vector<std::string> changes;  // that every row has, and the baseline has not
  std::string from, to;              // of the period, in RFC 3339; empty where it is open
};

SweepReport sweep(const Journal& journal, const SweepQuery& query, const Progress& progress = {});

// A shard's report as JSON that loses nothing, and the whole report from the files of all shards.
std::string shard_file(const SweepReport& report);
SweepReport merge_shards(const std::vector<std::string>& paths);

// Whether it is fit, and neither the baseline nor a fit row has less of one and no more of the
// other: mean wait, and shortfall of the report's main resource.
bool is_unbeaten(const Outcome& outcome, const SweepReport& report);
void mark_unbeaten(SweepReport& report);

}  // namespace fairledger
