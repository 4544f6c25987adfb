#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "allocator/state.h"
#include "ledger/ledger_path.h"
#include "ledger/record.h"
#include "ledger/storage/merkle.h"
#include "ledger/storage/receipts.h"

namespace fairledger {

// Which ledger a result was read from.
struct LedgerHead {
  LedgerSize size = 0;
  Digest root{};

  friend bool operator==(const LedgerHead&, const LedgerHead&) = default;
};

// Told the part of some long work that is done, from 0 to 1. May be empty.
using Progress = std::function<void(double)>;

constexpr std::string_view rebuild_advice =
    "that is derived data, and `fairledger backup NEW --rebuild --ledger DIR` makes a copy with it worked out afresh";

// Another program has the ledger's lock.
struct LedgerInUse : Error {
  explicit LedgerInUse(const std::string& message) : Error(Kind::environment, message) {}
};

// Refuses cycles that were decided by rules which this program does not have.
void check_rules_known(Versions versions);

// The append-only record in a ledger's folder. A ledger that does not hold what was written throws a `damaged` Error.
// Several threads may read it at once, while none writes.
class Journal {
 public:
  // What to read. Records are numbered from 0.
  struct Range {
    LedgerSize from = 0;
    LedgerSize to = UINT64_MAX;
    bool with_offers = true;  // cycles decode much faster without
    Progress progress;
  };
  // These return whether to go on.
  using Visit = std::function<bool(LedgerSize position, Record& record)>;
  using VisitBytes = std::function<bool(LedgerSize position, std::string_view bytes)>;

  static bool exists(const std::filesystem::path& folder);
  // All that was committed by now, also while another process writes. With `as_of`, the ledger as it was at that size.
  static Journal read(const std::filesystem::path& folder, std::optional<LedgerSize> as_of = std::nullopt);
  // The same where the head marker may be missing. Without it, nothing shows whether the ledger's end was lost.
  static Journal read_unmarked(const std::filesystem::path& folder);
  // There is one writer at a time. This waits for another for up to `patience`.
  // An older ledger gets an upgrade record before the first that is appended.
  static Journal write(const LedgerPath& folder, Duration patience = std::chrono::seconds(2));
  // In a folder that is missing or empty. Without a commit, nothing is left of it.
  static Journal create(const LedgerPath& folder, const Opening& opening);

  Journal(Journal&&) noexcept;
  Journal& operator=(Journal&&) noexcept;
  ~Journal();

  const Opening& opening() const;
  bool is_marked() const;
  // These four are as of the last commit.
  Versions versions() const;
  const LedgerHead& head() const;
  Instant last_time() const;
  CycleNumber cycles() const;
  Digest root_at(LedgerSize size) const;

  void scan(const Range& range, const Visit& visit) const;
  void scan_bytes(const Range& range, const VisitBytes& visit) const;
  Record at(LedgerSize position) const;
  // In observed history of format 2 on, all records but the blocks of jobs, with the billing entries left empty. An
  // index makes that quick.
  void scan_without_jobs(const Visit& visit) const;
  // Each with the ledger's size after it.
  std::vector<std::pair<LedgerSize, BillingEntry>> billing_entries() const;
  // Of the latest such record, if there is one.
  ListedAgents listed_agents() const;
  // In decided history, a position shortly before the first record at that time, or before that cycle.
  LedgerSize seek(Instant time) const;
  LedgerSize seek(CycleNumber cycle) const;
  // The latest records that changed the policy, newest first.
  std::vector<Record> policy_changes(std::size_t most) const;
  Receipts receipts() const;

  // The latest snapshot of the allocator that was taken at or before `size`, with the size that it was taken at.
  std::optional<std::pair<LedgerSize, AllocatorState>> snapshot_before(LedgerSize size) const;
  // The sizes of all snapshots, and whether the one at a size is exactly this state.
  std::vector<LedgerSize> snapshot_sizes() const;
  bool snapshot_equals(LedgerSize size, const AllocatorState& state) const;
  // Hashes every record, and throws unless the head, the waypoints and the index are what that gives.
  void check_hashes(const Progress& progress = {}) const;

  // What is appended is lost unless a commit follows.
  void append(const Record& record);
  void append(Instant time, const Event& event, const Effects& effects);
  void append(Instant time, const Cycle& cycle);
  void append(const ListedAgents& listed);
  // Refuses one that has not the next number, since its writer has then missed an entry. It commits.
  void record(const BillingEntry& entry);
  // The position that the next record will get.
  LedgerSize appended_size() const;
  bool has_uncommitted() const;
  // A record that is appended but not yet committed.
  Record appended_at(LedgerSize position);
  // Whether enough was appended since the last snapshot for another to pay.
  bool wants_snapshot() const;
  void append_snapshot(const AllocatorState& state);
  // After the events that it is for.
  void append_receipt(const Receipts::Entry& entry);
  // All or none, and on disk when it returns. After a failure the outcome is unknown, and every further write throws.
  void commit();
  // Compresses what was committed last. Worth calling at the end of a large write.
  void settle();

  // A ledger with the same records and root, in a folder that is missing or empty.
  void copy_to(const LedgerPath& folder, const Progress& progress = {}) const;
  // The same from the records alone. `follow` is called after each, and may append a snapshot to the copy.
  using Follow = std::function<void(LedgerSize position, const Record& record, Journal& copy)>;
  void rebuild_in(const LedgerPath& folder, const Follow& follow, const Progress& progress = {}) const;

 private:
  struct Parts;
  explicit Journal(std::unique_ptr<Parts> parts);
  Journal uncommitted_copy(const LedgerPath& folder, const Follow& follow, const Progress& progress) const;

  std::unique_ptr<Parts> parts_;
};

}  // namespace fairledger
