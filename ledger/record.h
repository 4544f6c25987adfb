#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "allocator/allocator.h"
#include "ledger/period.h"
#include "ledger/records/billing_entry.h"
#include "ledger/records/job_block.h"
#include "ledger/records/observed_workload.h"
#include "ledger/records/omissions.h"
#include "ledger/records/outage.h"
#include "ledger/records/registration.h"

// The records of the journal, as values. schemas/journal.capnp gives their bytes.
namespace fairledger {

// Grows when a record's bytes, or their meaning, change. Every earlier format can still be read.
constexpr std::uint32_t ledger_format_version = 3;

// Under which a ledger's records were written. The defaults are this program's.
struct Versions {
  std::uint32_t format = ledger_format_version;
  std::uint32_t rules = rules_version;
  friend bool operator==(Versions, Versions) = default;
};

// A count of records, and so also the position of the next one.
using LedgerSize = std::uint64_t;

enum class HistoryKind : std::uint8_t {
  decided,   // the inputs and offers of our allocator
  observed,  // what another scheduler did
};

// The first record.
struct Opening {
  HistoryKind kind = HistoryKind::decided;
  bool simulated = false;  // its frameworks were models
  std::vector<std::string> notes;
  Versions versions;
  bool from_import = false;  // simulated from imported jobs, so reports hide the same resources as there
};

// The first record that a newer program writes to an older ledger. It has the time of the record before it.
struct Upgrade {
  Versions versions;
};

struct AppliedEvent {
  Event event;
  Effects effects;
};

// From the record's time until `until` nothing is known, or in decided history, the allocator was down.
struct Gap {
  static constexpr std::string_view downtime = "downtime";  // the reason in decided history
  // In the import of a log: not a gap, but a period of which the first ledger knew only from lists of pods.
  static constexpr std::string_view sample = "sample";

  Instant until;
  std::string reason;
};

// In decided history: the daemon was running at the record's time, and nothing had happened since the record before.
struct Tick {};

// In decided history: what a running task is charged for from a time on, which may be long past. It takes the place of
// what the task holds, and of what earlier such records say of that time. The allocator does not read it.
struct Metered {
  TaskId task;
  Instant from;
  Resources held;
};

// The cluster as the daemon's command line last gave it, by which the next start knows what has changed there. It has
// the time of the record before it.
struct ListedAgents {
  std::vector<AgentAdded> agents;
};

// Of records of one Workload, the one that was seen last counts.
struct WorkloadBlock {
  static constexpr std::size_t full_size = 2048;

  std::vector<ObservedWorkload> workloads;
};

// Imports are numbered from 1.
enum class ImportId : std::uint32_t {};
constexpr std::uint32_t number(ImportId id) { return static_cast<std::uint32_t>(id); }

// The rows of all job blocks are numbered from 0, in journal order.
using RowNumber = std::uint64_t;

// What an import can say of a site.
enum class SitePart : std::uint8_t { nodes, accounts, settings, partitions, qos };
using SiteParts = std::bitset<5>;

// How an import knows of Kubernetes's pods. A list is only a sample.
enum class PodSource : std::uint8_t { none, list, watch };

// Where the rows of a file came from, which decides how they merge with others. Format 3 began to state it.
enum class RowOrigin : std::uint8_t { unstated, recorder, dump, table, collection };

// Closes the records of one import, or voids an earlier one. `size_before` is the ledger's size before the first of
// them.
struct BatchEnd {
  struct Rows {
    RowNumber first = 0;
    std::uint64_t count = 0;
    friend bool operator==(const Rows&, const Rows&) = default;
  };
  struct BlockEntry {
    LedgerSize position = 0;
    std::uint32_t rows = 0;
    Period span;
    // Only where the import `lists_files`.
    Instant latest;
    std::vector<Rows> open;   // that have not ended, counting from the block's first
    bool is_derived = false;  // the importer made its rows, by joining or completing others
    friend bool operator==(const BlockEntry&, const BlockEntry&) = default;
  };
  // One file's rows. `sacct -T` cuts runs at the dump's edges, and a file `cuts` if there is evidence of that.
  struct File {
    std::uint64_t rows = 0;
    Instant first_start = never;
    Instant latest = Instant::min();
    bool cuts_starts = false;
    bool cuts_ends = false;
    RowOrigin origin = RowOrigin::unstated;
    bool lacks_submit_times = false;  // in some row, so that its start stands in
  };
  // One of the things that an earlier import set aside.
  struct SetAsideId {
    ImportId import{};
    std::uint32_t index = 0;
    friend auto operator<=>(const SetAsideId&, const SetAsideId&) = default;
  };
  struct Counts {
    std::uint64_t rows = 0;      // that were journaled, of which:
    std::uint64_t repeats = 0;   // said nothing new about a known job
    std::uint64_t updates = 0;   // replaced what was known of one
    std::uint64_t left_out = 0;  // had neither a submit time nor a start
    std::uint64_t bad_rows = 0;  // were skipped
  };

  LedgerSize size_before = 0;
  ImportId import{};
  bool voids = false;  // `import` is undone, and nothing is added

  std::vector<std::string> sources;
  std::string format;
  Period span = Period::nothing();    // from its first time to its last
  Period covers = Period::nothing();  // the part of that for which it is taken to have every job
  Notes notes;
  Counts counts;
  std::vector<BlockEntry> blocks;

  // A row counts from its import on. These stop counting, or count again, so that each job counts once.
  std::vector<Rows> retired;
  std::vector<Rows> restored;

  std::vector<RoleId> accounts;  // a role that is named as the last part of one of these is nested there
  Instant accounts_since;
  bool gives_cluster = false;  // the user stated the cluster, so a file's header does not

  // Format 2 added these.
  bool lists_files = false;
  std::vector<File> files;
  bool amends = false;
  std::string cluster;
  std::vector<Outage> outages;
  SiteParts site_parts;
  Instant site_seen;                      // when those parts were so; 0 is at all times
  std::optional<Instant> accounts_until;  // from then the earlier tree holds again, since it was seen later
  std::optional<Instant> collected_until;
  PodSource pods = PodSource::none;

  // Format 3 added these.
  bool has_format_3 = false;
  std::vector<SetAside> set_aside;
  std::vector<SetAsideId> settles;
  // A job of Slurm's that was last seen running before the end of one of these had ended by its start.
  std::vector<Period> lists_all_jobs_of;
  std::vector<LostJob> lost;  // in place of that, where the import does not journal repeats
  std::vector<UnknownAmount> unknown;
  std::vector<Registration> registrations;
  bool overrides_registrations = false;     // the user gave the nodes, which may be a part of the cluster
  std::vector<Name> spellings;              // of the users and accounts that Slurm keeps with capitals
  std::vector<LedgerSize> workload_blocks;  // their positions
  std::uint64_t workloads = 0;
};

struct Record {
  // Whether it says what happened on the cluster.
  bool is_history() const {
    return !std::holds_alternative<Opening>(body) && !std::holds_alternative<Upgrade>(body) &&
           !std::holds_alternative<BillingEntry>(body) && !std::holds_alternative<ListedAgents>(body);
  }

  Instant time;
  std::variant<Opening, AppliedEvent, Cycle, Gap, JobBlock, BatchEnd, Upgrade, BillingEntry, Tick, ListedAgents,
               Metered, WorkloadBlock>
      body;
};

}  // namespace fairledger
