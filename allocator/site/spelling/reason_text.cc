#include "allocator/site/spelling/reason_text.h"

#include <fmt/format.h>

#include "allocator/resource_text.h"
#include "allocator/site/spelling/values.h"

namespace fairledger::site {
namespace {

std::string holder_text(const Holder& holder) {
  if (holder.kind != Holder::Kind::user) {
    return fmt::format("{} {}", holder.kind == Holder::Kind::qos ? "QOS" : "account", holder.name.text());
  }
  return fmt::format("user {} in account {}{}{}", holder.user.text(), holder.name.text(),
                     holder.partition.empty() ? "" : " and partition ", holder.partition.text());
}

std::string limit_text(const AppliedLimit& applied, const State& site) {
  const auto& [limit, holder] = std::tie(*applied.limit, applied.holder);
  // The rules take a role's limit for its account's GrpTRES.
  if (!site.is_slurms() && holder.kind == Holder::Kind::account && !site.rules().account(holder.name).is_slurms) {
    return fmt::format("role {} limit={}:{}", holder.name.text(), limit.kind.text(), to_text(limit.bound));
  }
  Ceiling bound;
  bound.lower_to(limit.kind, limit.bound);
  const std::string value = limit.measure == Limit::Measure::wall
                                ? slurm::time_text(std::chrono::minutes(limit.bound / Amount::units(1)))
                            : limit.kind == Kind() ? to_text(limit.bound)
                                                   : slurm::tres_text(bound);
  return fmt::format("{} {}={}", holder_text(holder), limit.key, value);
}

std::string licences_text(const JobClass& jobs, const Rules& rules) {
  std::vector<std::string> entries;
  for (const auto& [kind, amount] : jobs.job.options.licences) {
    if (const std::optional<Amount> all = rules.licences[kind]) {
      entries.push_back(fmt::format("{}:{}", kind.text().substr(kind.text().find('/') + 1), to_text(*all)));
    }
  }
  return fmt::format("Licenses={}", fmt::join(entries, ","));
}

std::string drained_text(const JobClass& jobs, Nodes& nodes) {
  std::vector<std::string> names;
  (jobs.nodes & jobs.need->large_enough() & nodes.draining()).for_each([&](NodeIndex node) {
    names.emplace_back(nodes[node].id.text());
  });
  return fmt::format("{} down or drained", slurm::compress_hosts(names));
}

}  // namespace

std::string to_text(const Reason& reason, const JobClass& jobs, State& site) {
  const Terms& terms = *jobs.terms;
  const std::string_view partition = terms.partition_name.text();
  switch (reason.rule) {
    case Rule::partition_state:
      return fmt::format("partition {} is not up", partition);
    case Rule::partition_accounts:
      return fmt::format("partition {} is closed to account {}", partition, terms.account.text());
    case Rule::partition_qos:
      return fmt::format("partition {} is closed to QOS {}", partition, terms.qos_name.text());
    case Rule::account_qos:
      return fmt::format("QOS {} is closed to account {}", terms.qos_name.text(), terms.account.text());
    case Rule::max_time:
      return fmt::format("partition {} MaxTime={}", partition, slurm::time_text(terms.partition->max_time.value()));
    case Rule::max_nodes:
      return fmt::format("partition {} MaxNodes={}", partition, terms.partition->max_nodes);
    case Rule::min_nodes:
      return fmt::format("partition {} MinNodes={}", partition, terms.partition->min_nodes);
    case Rule::reservation_access:
      return fmt::format("reservation {} is closed to user {} in account {}", reason.reservation->name.text(),
                         jobs.user.text(), terms.account.text());
    case Rule::array_limit:
      return fmt::format("an array's limit of {} jobs at once", jobs.job.options.array_limit);
    case Rule::all_licences:
    case Rule::licences:
      return licences_text(jobs, site.rules());
    case Rule::size:
      if (const Name& features = jobs.job.options.features; !features.empty() && site.rules().has_features) {
        return fmt::format("partition {} lacks the nodes with {}", partition, features.text());
      }
      return partition.empty() ? "the cluster is too small" : fmt::format("partition {} lacks the nodes", partition);
    case Rule::drained:
      return drained_text(jobs, site.nodes());
    default:
      break;
  }
  if (reason.reservation != nullptr) {
    return fmt::format("reservation {}", reason.reservation->name.text());
  }
  return reason.limit == nullptr ? "" : limit_text(*reason.limit, site);
}

}  // namespace fairledger::site
