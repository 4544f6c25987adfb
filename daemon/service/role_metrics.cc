#include "daemon/service/role_metrics.h"

#include "daemon/service/gauges.h"
#include "ledger/budget.h"
#include "ledger/import/settings/settings.h"
#include "replay/status.h"

namespace fairledger::service {
namespace {

void add_standing(prometheus::Registry& registry, const StatusReport& status) {
  auto& used = gauges(registry, "role_used",
                      "What a role's jobs hold at the end of the record, without its subroles; mem in MB.");
  auto& waiting = gauges(registry, "role_waiting", "What its waiting jobs ask for then.");
  for (const StatusReport::Role& role : status.roles) {
    for (const auto& [family, sums] : {std::pair(&used, &role.used), {&waiting, &role.waiting}}) {
      for (const auto& [name, sum] : *sums) {
        family->Add({{"role", std::string(role.role.text())}, {"resource", std::string(name.text())}})
            .Set(static_cast<double>(sum.thousandths) / 1000);
      }
    }
  }
  if (status.at) {
    gauges(registry, "record_end_timestamp_seconds", "The last time that the record knows.")
        .Add({})
        .Set(std::chrono::duration<double>(status.at->time_since_epoch()).count());
  }
}

void add_use(prometheus::Registry& registry, const UsageReport& usage) {
  auto& used =
      gauges(registry, "role_used_seconds", "The resource-seconds of a role over the whole record; a void lowers it.");
  for (const UsageReport::Row& row : usage.rows) {
    for (const auto& [name, total] : row.figures.used) {
      used.Add({{"role", std::string(row.tenant.role.text())}, {"resource", std::string(name.text())}})
          .Set(total.hours() * 3600);
    }
  }
}

void add_budgets(prometheus::Registry& registry, const BudgetReport& report) {
  auto& granted = gauges(registry, "budget_granted", "A role's budgets in force together, in money or in hours.");
  auto& spent = gauges(registry, "budget_spent", "What the role and those below it have spent of that.");
  for (const BudgetReport::Row& budget : standings_of(report)) {
    prometheus::Labels labels{{"role", std::string(budget.role.text())}, {"unit", std::string(budget.unit.text())}};
    if (budget.is_slurms()) {
      labels.insert(
          {{"limit", budget.name}, {"user", std::string(budget.user.text())}, {"qos", std::string(budget.qos.text())}});
    }
    granted.Add(labels).Set(static_cast<double>(budget.granted.billionths) / 1e9);
    if (budget.is_known) {
      spent.Add(labels).Set(static_cast<double>(budget.spent.billionths) / 1e9);
    }
  }
}

}  // namespace

std::string RoleMetrics::text(const Journal& journal, const std::filesystem::path& rates_file) {
  const BillingState billing(journal);
  BudgetQuery query{billing.zone()};
  if (!rates_file.empty()) {
    query.rates = read_rates_in_zone(rates_file, query.zone);
  }
  const std::lock_guard lock(mutex_);
  if (head_ != journal.head() || rates_ != query.rates) {
    prometheus::Registry registry;
    add_standing(registry, report_status(journal, {}));
    add_use(registry, report_usage(journal, {.by = {Level::role}}));
    BudgetQuery resolved = query;
    if (Notes unknown; query.rates) {
      resolved.rates = NameResolver(journal, NameResolver::Unknown::taken).rates(*query.rates, {}, never, unknown);
    }
    add_budgets(registry, report_budgets(journal, billing, resolved));
    text_ = metrics_text(registry);
    head_ = journal.head();
    rates_ = query.rates;
  }
  return text_;
}

}  // namespace fairledger::service
