#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "allocator/state.h"
#include "ledger/record.h"
#include "ledger/storage/merkle.h"
#include "ledger/storage/receipts.h"

// Values to and from their canonical Cap'n Proto bytes. Bytes that are no such message throw a `damaged` Error.
namespace fairledger::storage {

// The journal as it stood at one size.
struct Waypoint {
  LedgerSize size = 0;
  Instant time = earliest_time;  // the latest so far
  CycleNumber cycles{};
  std::vector<Digest> frontier;
  std::uint64_t policy_changes = 0;
  Versions versions;

  friend bool operator==(const Waypoint&, const Waypoint&) = default;
};

// What waypoints need to know of a record.
struct RecordHeader {
  Instant time;
  bool is_cycle = false;
  bool is_policy_change = false;
  std::optional<Versions> versions;  // of an opening or an upgrade
  bool is_jobs = false;
  bool is_billing = false;
  bool is_listed_agents = false;
};

// Grows when a snapshot's bytes change. A snapshot of another version is passed over, since the records give the state.
constexpr std::uint32_t snapshot_version = 1;

std::string encode(const Record& record);
// The same bytes, without a Record having to be made first.
std::string encode(Instant time, const Event& event, const Effects& effects);
std::string encode(Instant time, const Cycle& cycle);
std::string encode(const Waypoint& waypoint);
std::string encode(const AllocatorState& state);
std::string encode(const Receipts::Entry& entry);

// Unless `with_offers`, a cycle comes back with its number and timeouts, but without its offers.
Record decode_record(std::string_view bytes, bool with_offers = true);
RecordHeader peek_record(std::string_view bytes);
Waypoint decode_waypoint(std::string_view bytes);
bool is_current_snapshot(std::string_view bytes);
AllocatorState decode_state(std::string_view bytes);
Receipts::Entry decode_receipt(std::string_view bytes);

}  // namespace fairledger::storage
