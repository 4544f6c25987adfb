#pragma once

#include "ledger/usage/billing/billing_state.h"
#include "ledger/usage/efficiency/efficiency.h"
#include "replay/waits.h"

// How the cluster was used in one period, beside the period before. docs/billing.md defines every figure.
namespace fairledger {

struct ReportQuery {
  Period period;
  Period before = Period::nothing();
  Zone zone;
  std::optional<Rates> rates;        // for time that is not closed; by default, those of the last closed month
  RoleScope within;                  // for all but the cluster's utilization
  bool with_findings_before = true;  // if not, those of the period before are only counted
};

struct Utilization {
  // Of what was not out. Nothing if that is none, or unknown. All jobs on the nodes count.
  std::optional<double> part_used(const Kind& resource) const;
  ResourceTime idle() const;

  ResourceTime allocated;
  ResourceTime outage;
  ResourceTime capacity;   // with the outage. It lacks a resource whose capacity or use is unknown
  ResourceTime by_others;  // what the jobs of other partitions held of a partition's nodes
};

struct WaitFigures {
  std::uint64_t jobs = 0;  // that started in the period
  std::optional<Duration> median;
  std::optional<Duration> p95;
};

// Jobs go by their CPUs. Each size has up to this many, and a further one has the rest.
inline constexpr std::array<std::int64_t, 5> job_size_bounds{1, 8, 32, 128, 1024};
// "9-32"
std::string job_size_text(std::size_t size);

// Ways in which a run ends with its work undone.
enum class Loss : std::uint8_t { failed, timed_out, preempted };
inline constexpr std::array<std::string_view, 3> loss_names{"failed", "timed_out", "preempted"};

struct PeriodFigures {
  struct Partition {
    Utilization use;
    WaitFigures waits;
    std::array<WaitFigures, job_size_bounds.size() + 1> by_size;
  };
  using Ranking = std::vector<std::pair<Name, UsageFigures>>;  // by their largest part of any resource

  Period period;  // as far as the record has it
  Utilization cluster;
  std::map<Name, Partition> partitions;
  std::optional<Money> idle_cost;
  WaitFigures waits;
  WaitByReason wait;
  EfficiencyFigures efficiency;
  std::optional<std::array<UsageFigures, loss_names.size()>> lost;  // nothing if the record has no states
  Ranking roles;
  Ranking users;
  std::vector<Finding> findings;  // the worst
  std::uint64_t findings_in_all = 0;
};

struct PeriodReport {
  LedgerHead ledger;
  Notes notes;
  std::size_t caveats = 0;
  std::optional<std::string> currency;  // if there are prices
  PeriodFigures figures;
  std::optional<PeriodFigures> before;
};

// Throws NothingRecorded for a period that the record does not have.
PeriodReport report_period(const Journal& journal, const BillingState& billing, const ReportQuery& query,
                           const Progress& progress = {});

}  // namespace fairledger
