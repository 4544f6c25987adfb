#include "ledger/usage/billing/usage_factors.h"

#include "allocator/site/rules/rules.h"
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"

namespace fairledger {
namespace {

constexpr Int128 factor_of_one = 1'000'000;

}  // namespace

UsageFactors::UsageFactors(const RecordedUse& use) {
  ClusterConfig config;
  for (const auto& [time, event] :
       use.history() == nullptr ? std::vector<TimedEvent>() : use.history()->stated_config_changes()) {
    const auto* const changed = std::get_if<PolicyChanged>(&event);
    if (changed == nullptr) {
      continue;
    }
    config.follow(event);
    if (changed->patch.json().find("\"qos\"") == std::string::npos) {
      continue;
    }
    std::map<Name, Int128> factors;
    for (const auto& [name, qos] : site::Rules::of(Policy::from(config.policy())).all_qos) {
      factors[Name(lowercase(name.text()))] = factor_of_one * qos.usage_factor.numerator / qos.usage_factor.denominator;
    }
    if (since_.empty() || since_.rbegin()->second != factors) {
      since_[since_.empty() ? Instant::min() : time] = std::move(factors);
    }
  }
}

std::vector<Instant> UsageFactors::changes() const {
  std::vector<Instant> times;
  std::ranges::for_each(since_, [&](const auto& each) { times.push_back(each.first); });
  return times;
}

BudgetAmount UsageFactors::counted(const UsageReport::Row& row, const Kind& resource) const {
  const Int128 hours = billionths_of_hours(resource, row.figures.used[resource]);
  if (since_.empty()) {
    return {hours};
  }
  const std::map<Name, Int128>& factors = std::prev(since_.upper_bound(row.period.from))->second;
  const auto found = factors.find(Name(lowercase(row.group.qos.text())));
  return {found == factors.end() ? hours : hours * found->second / factor_of_one};
}

}  // namespace fairledger
