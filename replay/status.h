#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ledger/journal.h"
#include "ledger/resource_time.h"
#include "ledger/text/time_text.h"

// How things stand at a ledger's end. It is what the daemon's console shows.
namespace fairledger {

struct StatusReport {
  static constexpr std::size_t most_offers = 200;
  static constexpr std::size_t most_cycles = 10;
  static constexpr std::size_t most_changes = 20;

  struct Role {
    void set_shares(const Resources& cluster);

    RoleId role;  // without its subroles
    ResourceSums used;
    ResourceSums offered;
    ResourceSums waiting;
    ResourceSums entitled;
    // The dominant shares of three of those.
    Fraction used_share;
    Fraction offered_share;
    Fraction entitled_share;
  };
  struct RecentCycle {
    CycleNumber number{};
    Instant time;
    std::uint64_t offers = 0;
    Resources offered;  // by name
    std::uint64_t timed_out = 0;
  };
  struct Change {
    Instant time;
    PolicyChanged change;
  };

  LedgerHead ledger;
  Notes notes;
  std::string alert;  // from the daemon, whose recorder is behind
  bool has_cycles = false;
  std::optional<Instant> at;  // none if the ledger is empty
  Resources cluster;
  std::vector<Role> roles;  // that use, hold or want anything, by name
  std::uint64_t offers_in_all = 0;
  std::vector<AllocatorState::OpenOffer> offers;  // the oldest
  std::vector<RecentCycle> cycles;                // newest first
  PolicyDocument policy;
  std::vector<Change> changes;        // newest first
  bool is_narrowed = false;           // it has only the roles, since all else names other tenants
  std::vector<RoleId> own_roles;      // of a narrowed reader
  std::vector<RoleId> unknown_roles;  // those of them that the ledger does not have
  Instant since;                      // when the history begins, if it has `at`
};

// `resources` as in AuditQuery.
StatusReport report_status(const Journal& journal, const Zone& zone, const std::vector<Kind>& resources = {});

// The policy at the end of an imported history.
PolicyDocument last_observed_policy(const Journal& journal);

}  // namespace fairledger
