// Bare synced RocksDB batches, to hold the daemon against. It prints the events a second.
//
//   store_bench FOLDER EVENTS_IN_A_BATCH BYTES_IN_AN_EVENT
#include <fmt/format.h>
#include <rocksdb/db.h>

#include <chrono>
#include <memory>

int main(int argc, char** argv) {
  rocksdb::Options options;
  options.create_if_missing = true;
  rocksdb::DB* opened = nullptr;
  if (argc != 4 || !rocksdb::DB::Open(options, argv[1], &opened).ok()) {
    return 2;
  }
  const std::unique_ptr<rocksdb::DB> db(opened);
  const std::uint64_t in_a_batch = std::stoull(argv[2]);
  const std::string event(std::stoull(argv[3]), 'e');
  rocksdb::WriteOptions synced;
  synced.sync = true;
  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double> elapsed{};
  std::uint64_t events = 0;
  for (; elapsed.count() < 3; elapsed = std::chrono::steady_clock::now() - start) {
    rocksdb::WriteBatch batch;
    for (const std::uint64_t end = events + in_a_batch; events < end; ++events) {
      batch.Put(fmt::format("{:016x}", events), event).PermitUncheckedError();
    }
    if (!db->Write(synced, &batch).ok()) {
      return 1;
    }
  }
  fmt::print("{:.0f}\n", static_cast<double>(events) / elapsed.count());
}
