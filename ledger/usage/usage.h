#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ledger/history/role_scope.h"
#include "ledger/history/tenant.h"
#include "ledger/journal.h"
#include "ledger/records/rates.h"
#include "ledger/text/time_text.h"

// Who consumed what: the resources that tasks were allocated, over time. docs/usage.md defines the figures.
namespace fairledger {

// What rows can go by. The first three are the levels.
enum class UsageKey : std::uint8_t { role, user, framework, partition, qos, gpu_type, state, job, node, wckey };
inline constexpr std::array<std::string_view, 10> usage_key_names{
    "role", "user", "framework", "partition", "qos", "gpu_type", "state", "job", "node", "wckey"};
inline std::string_view to_text(UsageKey key) { return usage_key_names.at(static_cast<std::size_t>(key)); }

// Which jobs of a tenant a row is about. The parts that the report does not go by are empty.
struct JobGroup {
  Name partition;
  Name qos;
  Name gpu_type;
  Name state;
  Name job;
  Name pod_name;  // of that job, if it is a pod
  Name node;
  Name wckey;

  friend auto operator<=>(const JobGroup&, const JobGroup&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const JobGroup& group) {
    return Hash::combine(std::move(hash), group.partition, group.qos, group.gpu_type, group.state, group.job,
                         group.node, group.wckey);
  }
};

struct UsageQuery {
  static constexpr std::size_t max_periods = 40'000;
  static constexpr std::size_t max_rows = 3'000'000;

  // `keys`, or else `by`.
  std::vector<UsageKey> row_keys() const;
  bool goes_by(UsageKey key) const { return std::ranges::count(row_keys(), key) != 0; }
  bool is_filtered() const { return !role.empty() || !user.empty() || !partition.empty() || !qos.empty(); }

  std::vector<Level> by;
  Period period;
  Zone zone;
  std::optional<CalendarUnit> every;
  std::optional<int> depth;  // roles are rolled up to this
  RoleId role;               // only this one, with its subtree; an account's own name will do
  UserId user;               // only this one
  std::optional<Rates> rates;
  bool with_series = false;
  std::vector<UsageKey> keys;  // in place of `by`
  Name partition;              // only this one; likewise the next
  Name qos;
  std::vector<Kind> resources;  // to show, in place of the usual ones
  RoleScope within;
};

// Which jobs a query is about.
class QueryFilter {
 public:
  // `role_paths` are other places of the query's role. The query must outlive it.
  QueryFilter(const UsageQuery& query, std::vector<RoleId> role_paths);

  bool takes(const Tenant& tenant, const JobGroup& group) const;

 private:
  const UsageQuery& query_;
  std::vector<RoleId> role_paths_;
};

struct UsageFigures {
  std::uint64_t jobs = 0;  // that held resources
  ResourceTime used;
  ResourceTime offered_unused;
  Money cost;
};

// What a row is about.
struct RowSubject {
  std::string_view name(UsageKey key) const;

  Tenant tenant;
  Period period;
  JobGroup group;
};

template <class Figures>
struct RowOf : RowSubject {
  Figures figures;
};

struct UsageReport {
  using Row = RowOf<UsageFigures>;

  LedgerHead ledger;
  Notes notes;
  UsageQuery query;
  Period period;  // the query's, or the record's where that leaves it open
  bool has_offers = false;
  std::vector<Row> rows;  // by period, then by tenant
  UsageFigures total;     // exactly the sum of the rows, except that a job counts once

  // Only `with_series`. Use over time by the first key, where all but the largest tenants go under the empty name.
  CalendarUnit series_unit = CalendarUnit::day;
  std::vector<Row> series;
  // Every role and every role above one, each with its whole subtree. Its children follow it, largest first.
  std::vector<std::pair<RoleId, UsageFigures>> role_tree;
  std::size_t caveats = 0;  // the first notes, which say that the query names something unknown
};

UsageFigures& operator+=(UsageFigures& sum, const UsageFigures& more);

UsageReport report_usage(const Journal& journal, const UsageQuery& query, const Progress& progress = {});

}  // namespace fairledger
