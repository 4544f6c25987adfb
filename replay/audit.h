#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ledger/history/role_scope.h"
#include "ledger/history/tenant.h"
#include "ledger/journal.h"
#include "ledger/resource_time.h"
#include "ledger/text/time_text.h"
#include "replay/demand/assumptions.h"
#include "replay/demand/scenario.h"
#include "replay/exactness.h"

// Use against entitlement, and what went wrong. docs/audit.md defines every figure.
namespace fairledger {

// Whose findings are wanted. A part that is empty takes all.
struct Narrowing {
  bool has(const RoleId& other_role, const UserId& other_user) const;
  // `list` may name several, with commas.
  bool has_partition(const Name& list) const;

  RoleId role;  // with all below it
  UserId user;
  Name partition;
};

struct AuditQuery {
  Level by = Level::role;
  Period period;
  Zone zone;
  double below = 0.5;                           // of its entitlement, a tenant starves...
  Duration lasting = std::chrono::minutes(10);  // ...if that lasts this long
  std::size_t most_findings = 100;
  Scenario ideal;  // the weights, quota and cluster to measure against, where they are not the record's
  Assumptions assumptions;
  bool with_series = false;
  bool only_at_end = false;     // in place of a period: the last instant that the record knows
  std::vector<Kind> resources;  // of imported jobs' details, these are counted even if they are not shared out
  Narrowing only;
  ExactWork exact_work = ExactWork::usual;
  Figures figures = Figures::all;  // of the rows

  RoleScope within;  // all other roles are shown as one; only by role
};

// Tenants' figures through a period, in steps of equal length.
struct Timeline {
  struct Level {
    AmountSum mean;
    AmountSum peak;
  };
  struct Step {
    Level used;
    Level entitled;
    Level demand;
    Level shortfall;
    Level offered;
  };
  struct Track {
    Name tenant;  // empty for all that have no track of their own
    Kind resource;
    std::vector<Step> steps;
  };

  std::vector<Instant> times;  // one more than a track has steps
  std::vector<Track> tracks;
};

// In the order in which they are tried.
enum class Cause : std::uint8_t { downtime, own_answers, held_back, fragmented, idle, others_offers, others_tasks };
constexpr std::size_t cause_count = 7;
std::string_view to_text(Cause cause);

struct Finding {
  enum class Kind : std::uint8_t {
    starvation,
    unmet_guarantee,
    overshoot,
    hoarding,
    breached_limit,
    out_of_turn,
    below_nominal,
    repeated_preemption,
    scattered
  };
  struct HeldJob {
    JobId job;
    UserId user;
    ResourceTime used;
  };
  struct Holder {
    Name tenant;
    ResourceTime excess;                                 // tasks and open offers, beyond its entitlement
    std::vector<std::pair<UserId, ResourceTime>> users;  // what they used in the period, largest first
    std::vector<HeldJob> jobs;
  };

  // The priorities are by the site's rules, at the start.
  struct Turn {
    JobId job;
    std::int64_t priority = 0;

    JobId delayed;
    Name delayed_tenant;
    std::int64_t delayed_priority = 0;
  };

  // Of the three kinds that are Kueue's.
  struct InQueue {
    Name queue;
    Name flavor;  // for `below_nominal`; likewise the next
    Name borrower;
    JobId workload;  // that suffered most
    std::int64_t evictions = 0;
    AmountTime free;  // for `scattered`, on the nodes that it could use
  };

  // In the first two kinds and the last three, the tenant suffers. In the others it holds too much, and the shortfall
  // is everyone else's.
  static bool is_suffered(Kind kind) { return kind <= Kind::unmet_guarantee || kind >= Kind::below_nominal; }
  bool is_suffered() const { return is_suffered(kind); }

  Kind kind = Kind::starvation;
  Name tenant;
  Period period;
  ResourceTime used;      // by the tenant
  ResourceTime entitled;  // likewise; or its guarantee, or its limit
  ResourceTime excess;    // what it held beyond that; for hoarding, what it held on offer
  ResourceTime shortfall;
  std::array<ResourceTime, cause_count> causes;  // they add up to the shortfall
  std::vector<Holder> held_by;                   // largest first
  ::fairledger::Kind resource;                   // the one that matters most in it
  Timeline series;           // only `with_series`: around the period, the tenant and the holders or the victims
  std::optional<Turn> turn;  // only for `out_of_turn`
  bool is_explained = true;  // not if it is of imported history, and mostly idle
  std::size_t incident = 0;  // from 1
  std::optional<InQueue> in_queue;
};
std::string_view to_text(Finding::Kind kind);

struct AuditReport {
  struct Row {
    Name tenant;
    ResourceTime used;
    ResourceTime entitled;
    ResourceTime shortfall;
    ResourceTime excess;
  };
  struct PolicyMark {
    Instant time;
    std::vector<std::string> settings;  // as `--set` spells them
  };

  LedgerHead ledger;
  Notes notes;
  std::size_t caveats = 0;  // the first notes, which say what is measured and what the history cannot answer
  bool demand_known = true;
  AuditQuery query;
  Period period;
  std::vector<Row> rows;          // by name
  std::vector<Finding> findings;  // the worst incident first
  std::uint64_t findings_in_all = 0;

  // Only `with_series`.
  Timeline series;
  std::vector<PolicyMark> policy_changes;

  bool is_exact = true;
};

// Refuses a period that the record does not have, and keys of `offers`, which only a replay can judge.
AuditReport report_audit(const Journal& journal, const AuditQuery& query, const Progress& progress = {});

// One tenant's shortfall over the whole period, however small, with its causes and holders. A role comes with all below
// it. If `needs` is not empty, it speaks only of work that needs those resources, in the query's partition.
Finding examine(const Journal& journal, const AuditQuery& query, const Name& tenant, Notes& notes,
                const std::vector<Kind>& needs = {});

}  // namespace fairledger
