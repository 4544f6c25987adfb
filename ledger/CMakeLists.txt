fairledger_library(ledger
  PUBLIC fairledger::allocator absl::flat_hash_map absl::statusor
  PRIVATE fairledger::schemas RocksDB::rocksdb-shared OpenSSL::Crypto LibArchive::LibArchive csv
          absl::btree absl::flat_hash_set absl::strings absl::time nlohmann_json::nlohmann_json simdjson::simdjson
          spdlog::spdlog Threads::Threads ZLIB::ZLIB tomlplusplus::tomlplusplus yaml-cpp)
