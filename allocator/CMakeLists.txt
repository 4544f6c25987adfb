fairledger_library(allocator
  PUBLIC fmt::fmt absl::inlined_vector
  PRIVATE absl::btree absl::flat_hash_map absl::flat_hash_set absl::node_hash_map absl::strings
          nlohmann_json::nlohmann_json)
fairledger_optimize(fairledger_allocator)
