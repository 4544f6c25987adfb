#include "ledger/storage/blocks.h"

#include <cstring>
#include <vector>

namespace fairledger::storage {
namespace {

// Each record is preceded by its size in bytes, as a little-endian word.
using SizeWord = std::uint64_t;

constexpr std::size_t block_bytes = std::size_t{128} << 10U;
constexpr std::size_t waypoint_bytes = std::size_t{2} << 20U;
constexpr LedgerSize waypoint_records = 4096;

std::string_view take_record(std::string_view& block, LedgerSize position) {
  SizeWord size = 0;
  if (block.size() >= sizeof size) {
    std::memcpy(&size, block.data(), sizeof size);
  }
  if (size == 0 || size % sizeof size != 0 || size > block.size() - sizeof size) {
    report_damage("record {} is cut short", position);
  }
  const std::string_view record = block.substr(sizeof size, size);
  block.remove_prefix(sizeof size + size);
  return record;
}

}  // namespace

void scan_blocks(const Store& store, LedgerSize from, LedgerSize to, const Journal::VisitBytes& visit) {
  if (from >= to) {
    return;
  }
  std::optional<LedgerSize> next;
  bool stopped = false;
  std::vector<SizeWord> aligned;
  store.scan(Store::Table::records, from, [&](LedgerSize first, std::string_view block) {
    if (next ? first != *next : first > from) {
      return false;
    }
    if (reinterpret_cast<std::uintptr_t>(block.data()) % sizeof(SizeWord) != 0) {
      aligned.resize(block.size() / sizeof(SizeWord) + 1);
      block = {static_cast<const char*>(std::memcpy(aligned.data(), block.data(), block.size())), block.size()};
    }
    LedgerSize position = first;
    for (; !block.empty() && !stopped; ++position) {
      const std::string_view record = take_record(block, position);
      stopped = position >= from && (!visit(position, record) || position + 1 == to);
    }
    next = position;
    return !stopped && position > from;
  });
  if (!stopped) {
    report_damage("record {} is missing", std::max(from, next.value_or(0)));
  }
}

Waypoint waypoint_before(const Store& store, LedgerSize size) {
  Waypoint waypoint;
  on_derived_data([&] {
    store.scan_back(Store::Table::waypoints, size, [&](LedgerSize /*key*/, std::string_view bytes) {
      waypoint = within("a waypoint", [&] { return decode_waypoint(bytes); });
      return false;
    });
  });
  return waypoint;
}

void HeadTracker::add(std::string_view bytes) {
  const RecordHeader header = peek_record(bytes);
  tree_.append(bytes);
  time_ = std::max(time_, header.time);
  cycles_ = CycleNumber(number(cycles_) + (header.is_cycle ? 1 : 0));
  policy_changes_ += header.is_policy_change ? 1 : 0;
  versions_ = header.versions.value_or(versions_);
}

void BlockWriter::add(Store& store, std::string_view bytes) {
  const SizeWord size = bytes.size();
  if (size >= block_bytes / 4) {  // on its own, so that its neighbours can be read without it
    finish_block(store);
  }
  block_.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
  tracker_.add(bytes);
  bytes_since_waypoint_ += size;
  const bool waypoint_due = tracker_.size() % waypoint_records == 0 || bytes_since_waypoint_ >= waypoint_bytes;
  if (waypoint_due || block_.size() >= block_bytes || size >= block_bytes / 4) {
    finish_block(store);
  }
  if (waypoint_due) {
    store.put(Store::Table::waypoints, tracker_.size(), encode(tracker_.waypoint()));
    bytes_since_waypoint_ = 0;
  }
}

void BlockWriter::finish_block(Store& store) {
  if (!block_.empty()) {
    store.put(Store::Table::records, std::exchange(first_, tracker_.size()), block_);
    block_.clear();
  }
}

}  // namespace fairledger::storage
