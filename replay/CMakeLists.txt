fairledger_library(replay
  PUBLIC fairledger::ledger
  PRIVATE absl::btree absl::flat_hash_set nlohmann_json::nlohmann_json Threads::Threads)
# At -O2, GCC would leave the loops over the columns of a division unvectorized.
target_compile_options(fairledger_replay PRIVATE -ftree-vectorize)
