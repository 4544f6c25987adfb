fairledger_library(replay
  PUBLIC fairledger::ledger
  PRIVATE absl::btree absl::flat_hash_set nlohmann_json::nlohmann_json Threads::Threads)
fairledger_optimize(fairledger_replay)
