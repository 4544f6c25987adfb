#include "ledger/usage/billing/grants.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "allocator/role_path.h"
#include "allocator/site/rules/rules.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"
#include "ledger/usage/billing/grant_pool.h"
#include "ledger/usage/billing/usage_factors.h"

namespace fairledger {
namespace {

// From when Slurm last cleared its counts until it next does.
Period counting_period(const std::string& reset, const Period& span, const Zone& zone) {
  const Instant last = span.to - Duration(1);
  const Month month = Month::of(last, zone);
  if (const int months = reset == "monthly" ? 1 : reset == "quarterly" ? 3 : reset == "yearly" ? 12 : 0; months > 0) {
    return Months{month + -(month.since_year_0 % months), months}.period_in(zone);
  }
  if (reset != "daily" && reset != "weekly") {
    return {span.from, never};
  }
  // Slurm's weeks begin on Sunday, and ours a day later.
  const Duration shift = reset == "weekly" ? Duration(std::chrono::days(1)) : Duration();
  const std::vector<Instant> edges =
      zone.boundaries({last + shift, span.to + shift}, reset == "weekly" ? CalendarUnit::week : CalendarUnit::day, 2);
  return {edges.front() - shift, edges.back() - shift};
}

class SlurmBudgets {
 public:
  using Row = BudgetReport::Row;

  SlurmBudgets(const RecordedUse& use, const PolicyDocument& document, const Zone& zone)
      : use_(use),
        policy_(Policy::from(document)),
        rules_(site::Rules::of(policy_)),
        site_(nlohmann::json::parse(document.json()).value("slurm", nlohmann::json::object())),
        period_(counting_period(lowercase(site_.value("PriorityUsageResetPeriod", "")), use.span(), zone)),
        half_life_(policy_.slurm == nullptr ? Duration() : Duration(rules_.priority.half_life)) {}

  std::vector<Row> limits() const {
    std::vector<Row> rows;
    const auto add = [&](const nlohmann::json& holder, Row row) {
      for (const auto& [kind, minutes] : slurm::parse_tres_limits(holder.value("GrpTRESMins", ""))) {
        row.unit = {.resource = kind};
        row.granted = {billionths_of_hours(kind, AmountTime::of(minutes, std::chrono::minutes(1)))};
        row.period = period_;
        row.is_current = true;
        row.name = "GrpTRESMins";
        rows.push_back(row);
      }
    };
    const auto for_each_in = [](const nlohmann::json& holder, const char* table, const auto& visit) {
      const nlohmann::json members = holder.value(table, nlohmann::json::object());
      std::ranges::for_each(members.items(), [&](const auto& each) { visit(each.key(), each.value()); });
    };
    for_each_in(site_, "account", [&](const std::string& name, const nlohmann::json& account) {
      const RoleId role = use_.history()->nested(RoleId(name), use_.span().to);
      add(account, {.role = role});
      for_each_in(account, "user", [&](const std::string& user, const nlohmann::json& own) {
        add(own, {.role = role, .user = UserId(user)});
      });
    });
    for_each_in(site_, "qos",
                [&](const std::string& name, const nlohmann::json& qos) { add(qos, {.qos = Name(name)}); });
    return rows;
  }

  void spend(std::vector<Row>& rows, const Zone& zone) const {
    using enum UsageKey;
    const Instant now = use_.span().to;
    const Period recent = use_.span().clipped_to({now - BudgetReport::pace_period, never});
    UsageQuery query{
        .period = {std::min(period_.from, recent.from), now}, .zone = zone, .keys = {role, user, partition, qos}};
    absl::flat_hash_map<Name, std::vector<Row*>> by_holder;
    for (Row& row : rows) {
      query.resources.push_back(row.unit.resource);
      by_holder[row.qos.empty() ? Name(own_name_of(row.role.text())) : row.qos].push_back(&row);
    }
    const UsageFactors factors(use_);
    for (const UsageReport::Row& item : use_.itemised(query, cuts(factors, recent), {}).rows) {
      for (Row* row : limits_over(item, by_holder)) {
        const auto hours = static_cast<double>(factors.counted(item, row->unit.resource).billionths);
        const double left = decays(*row) ? decayed_part(item.period, now) : 1;
        row->spent.billionths += period_.contains(item.period.from) ? static_cast<Int128>(hours * left) : 0;
        if (recent.contains(item.period.from)) {
          row->daily_pace.billionths += static_cast<Int128>(hours * (std::chrono::days(1) / Seconds(recent.length())));
        }
      }
    }
    for (Row& row : rows) {
      if (row.spent >= row.granted || (!decays(row) && row.daily_pace > BudgetAmount())) {
        row.runs_out = row.spent >= row.granted ? now - Duration(1) : time_to_spend(now, row.left(), row.daily_pace);
      }
    }
  }

  Note note() const {
    return general_note(
        "slurm_budgets",
        "Use counts against GrpTRESMins times its UsageFactor, and {}. A reset of RawUsage by hand is "
        "not recorded, so `sshare` may show less.",
        half_life_ > Duration()    ? fmt::format("fades with a half-life of {}", format_duration(half_life_))
        : policy_.slurm == nullptr ? "is taken not to fade, since the ledger lacks PriorityDecayHalfLife"
                                   : "does not fade");
  }

 private:
  using Seconds = std::chrono::duration<double>;

  bool decays(const Row& row) const {
    return half_life_ > Duration() && (row.qos.empty() || rules_.qos(row.qos).usage_decays);
  }

  double decayed_part(const Period& period, Instant now) const {
    return std::exp2(-Seconds(now - period.from - period.length() / 2) / half_life_);
  }

  // Use is taken to lie in the middle of its step, which is right to about half a percent. After 20 half-lives a
  // millionth is left.
  std::vector<Instant> cuts(const UsageFactors& factors, const Period& recent) const {
    constexpr int steps = 64;
    std::vector<Instant> times = factors.changes();
    times.insert(times.end(), {period_.from, recent.from});
    for (int step = 1; half_life_ > Duration() && step <= 20 * steps; step += step < 8 * steps ? 1 : steps / 4) {
      times.push_back(recent.to - std::min(half_life_ / steps * step, use_.span().length()));
    }
    return times;
  }

  std::set<Row*> limits_over(const UsageReport::Row& item,
                             const absl::flat_hash_map<Name, std::vector<Row*>>& by_holder) const {
    std::set<Row*> rows;
    const auto add = [&](const Name& holder, const auto& applies) {
      if (const auto found = by_holder.find(holder); found != by_holder.end()) {
        std::ranges::copy_if(found->second, std::inserter(rows, rows.end()), applies);
      }
    };
    const Name own(own_name_of(item.tenant.role.text()));
    for (Name account = own; !account.empty(); account = rules_.parent_of(account)) {
      add(account, [&](const Row* row) {
        return row->qos.empty() && (row->user.empty() || (account == own && row->user == item.tenant.user));
      });
    }
    for (const Name& qos : {item.group.qos, rules_.partition(item.group.partition).qos}) {
      add(qos, [](const Row* row) { return !row->qos.empty(); });
    }
    return rows;
  }

  const RecordedUse& use_;
  Policy policy_;
  site::Rules rules_;
  nlohmann::json site_;
  Period period_;
  Duration half_life_;
};

}  // namespace

void add_slurm_budgets(const RecordedUse& use, const Zone& zone,
                       const std::function<bool(const BudgetReport::Row&)>& is_shown, BudgetReport& report) {
  if (use.history() == nullptr || use.span().empty()) {
    return;
  }
  const PolicyDocument policy = ClusterConfig::before(use.history()->stated_config_changes()).policy();
  if (policy.json().find("GrpTRESMins") == std::string::npos) {
    return;
  }
  const SlurmBudgets budgets(use, policy, zone);
  std::vector<BudgetReport::Row> rows = budgets.limits();
  std::erase_if(rows, std::not_fn(is_shown));
  if (!rows.empty()) {
    budgets.spend(rows, zone);
    std::ranges::move(rows, std::back_inserter(report.rows));
    report.notes.push_back(budgets.note());
  }
}

}  // namespace fairledger
