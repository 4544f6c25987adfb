// The twin's priorities and limits. It uses floating point, as Slurm does.
#include <cmath>

#include "tests/support/slurm_twin.h"

namespace fairledger::test {

bool SlurmTwin::lies_in(std::size_t user, std::optional<std::size_t> account) const {
  std::optional<std::size_t> above = site_.users[user].account;
  while (above && above != account) {
    above = site_.accounts[*above].parent;
  }
  return above == account;
}

std::vector<SlurmTwin::Member> SlurmTwin::members_of(std::optional<std::size_t> account) const {
  std::vector<Member> members;
  for (std::size_t user = 0; user < site_.users.size(); ++user) {
    if (site_.users[user].account == account) {
      members.push_back({true, user});
    }
  }
  for (std::size_t other = 0; other < site_.accounts.size(); ++other) {
    if (site_.accounts[other].parent == account) {
      members.push_back({false, other});
    }
  }
  return members;
}

std::optional<SlurmTwin::Member> SlurmTwin::parent_of(Member member) const {
  const std::optional<std::size_t> above =
      member.is_user ? site_.users[member.index].account : site_.accounts[member.index].parent;
  return above ? std::optional(Member{false, *above}) : std::nullopt;
}

long double SlurmTwin::usage_of(std::optional<Member> member, int tick) const {
  long double usage = 0;
  for (const Job& job : jobs_) {
    const bool is_its = !member || (member->is_user ? job.user == member->index : lies_in(job.user, member->index));
    if (!is_its || job.start < 0 || job.start >= tick) {
      continue;
    }
    const PlainSite::Partition& partition = site_.partitions[job.partition];
    const int billing = job.tasks * (job.of_task.cpus * partition.cpu_price + job.of_task.gpus * partition.gpu_price);
    const int end = job.end < 0 ? tick : std::min(job.end, tick);
    const auto kept_since = [&](int time) {
      return std::exp2l(static_cast<long double>(time - tick) / site_.half_life);
    };
    usage +=
        billing * (site_.half_life == 0 ? end - job.start
                                        : site_.half_life / std::log(2.0L) * (kept_since(end) - kept_since(job.start)));
  }
  return usage;
}

// Its part of its siblings' shares.
long double SlurmTwin::share_of(Member member) const {
  const auto own = [&](Member each) {
    return each.is_user ? site_.users[each.index].share : site_.accounts[each.index].share;
  };
  const std::optional<Member> parent = parent_of(member);
  int all = 0;
  std::ranges::for_each(members_of(parent ? std::optional(parent->index) : std::nullopt),
                        [&](Member each) { all += own(each); });
  return static_cast<long double>(own(member)) / all;
}

void SlurmTwin::rank(const std::vector<Member>& members, bool is_tied, int tick,
                     std::vector<std::pair<std::size_t, int>>& ranks) const {
  std::map<long double, std::vector<Member>> by_level;
  for (const Member member : members) {
    const long double usage = usage_of(member, tick);
    const long double level = usage == 0 ? 0 : usage / usage_of(parent_of(member), tick) / share_of(member);
    by_level[std::round(level * 1e12L)].push_back(member);
  }
  for (const auto& [level, tied] : by_level) {
    std::vector<Member> pooled;
    for (const Member user : tied) {
      if (user.is_user) {
        const int unranked = static_cast<int>(site_.users.size() - ranks.size());
        ranks.emplace_back(user.index, is_tied && !ranks.empty() ? ranks.back().second : unranked);
        is_tied = true;
      }
    }
    for (const Member account : tied) {
      std::ranges::copy(account.is_user ? std::vector<Member>() : members_of(account.index),
                        std::back_inserter(pooled));
    }
    rank(pooled, std::exchange(is_tied, false), tick, ranks);
  }
}

long double SlurmTwin::fair_share_of(std::size_t user, int tick) const {
  if (!site_.is_classic) {
    std::vector<std::pair<std::size_t, int>> ranks;
    rank(members_of(std::nullopt), false, tick, ranks);
    return static_cast<long double>(std::ranges::find(ranks, user, &std::pair<std::size_t, int>::first)->second) /
           site_.users.size();
  }
  const long double all = std::max(usage_of(std::nullopt, tick), 1e-9L);
  const std::function<long double(Member)> effective = [&](Member member) {
    const long double own = usage_of(member, tick) / all;
    return parent_of(member) ? own + (effective(*parent_of(member)) - own) * share_of(member) : own;
  };
  long double share = 1;
  for (std::optional member = Member{true, user}; member; member = parent_of(*member)) {
    share *= share_of(*member);
  }
  return std::exp2l(-effective({true, user}) / share);
}

std::int64_t SlurmTwin::priority_of(const Job& job, int now) const {
  const int tick = now / 300 * 300;
  long double cpus = 0;
  std::ranges::for_each(site_.nodes, [&](const PlainSite::Node& node) { cpus += node.size.cpus; });
  const long double size = (std::min(1.0L, static_cast<long double>(std::max(job.nodes, 1)) / site_.nodes.size()) +
                            std::min(1.0L, job.tasks * job.of_task.cpus / cpus)) /
                           2;
  const long double top_factor = std::ranges::max(site_.partitions, {}, &PlainSite::Partition::factor).factor;
  const long double top_qos = std::max(std::ranges::max(site_.all_qos, {}, &PlainSite::Qos::priority).priority, 1);
  const long double sum =
      site_.age_weight * std::clamp(static_cast<long double>(tick - job.submitted) / site_.max_age, 0.0L, 1.0L) +
      site_.share_weight * fair_share_of(job.user, tick) + site_.size_weight * size +
      site_.partition_weight * site_.partitions[job.partition].factor / top_factor +
      site_.qos_weight * site_.all_qos[job.qos].priority / top_qos;
  return std::max<std::int64_t>(static_cast<std::int64_t>(sum + 1e-5L), 1);
}

std::int64_t SlurmTwin::priority_of(int job, int now) const {
  return priority_of(*std::ranges::find_if(jobs_, [&](const Job& each) { return each.id == job && each.waits(); }),
                     now);
}

std::vector<SlurmTwin::Job*> SlurmTwin::in_order() {
  std::multimap<std::tuple<bool, bool, int, std::int64_t>, Job*, std::greater<>> sorted;
  for (Job& job : jobs_) {
    if (job.waits()) {
      const bool preempts = site_.preemption == PlainSite::Preemption::by_qos && job.qos + 1 == site_.all_qos.size();
      sorted.insert(
          {{preempts, job.is_in_reservation, site_.partitions[job.partition].tier, priority_of(job, now_)}, &job});
    }
  }
  std::vector<Job*> jobs;
  std::ranges::transform(sorted, std::back_inserter(jobs), [](const auto& entry) { return entry.second; });
  return jobs;
}

bool SlurmTwin::passes_a_limit(const Job& job, bool when_alone) const {
  const auto passes = [&](const std::optional<int>& bound, const auto& amount_of, const auto& is_counted) {
    int sum = amount_of(job);
    for (const Job& other : jobs_) {
      sum += !when_alone && other.runs() && is_counted(other) ? amount_of(other) : 0;
    }
    return bound && amount_of(job) > 0 && sum > *bound;
  };
  const auto cpus = [](const Job& each) { return each.tasks * each.of_task.cpus; };
  const auto gpus = [](const Job& each) { return each.tasks * each.of_task.gpus; };
  const auto in_qos = [&](const Job& other) { return other.qos == job.qos; };
  const auto of_user = [&](const Job& other) { return in_qos(other) && other.user == job.user; };
  const PlainSite::Qos& qos = site_.all_qos[job.qos];
  bool is_passed = passes(
                       qos.jobs_per_user, [](const Job& /*each*/) { return 1; }, of_user) ||
                   passes(qos.cpus_per_user, cpus, of_user) || passes(qos.group_gpus, gpus, in_qos);
  for (std::size_t account = 0; account < site_.accounts.size(); ++account) {
    is_passed |= lies_in(job.user, account) && passes(site_.accounts[account].group_cpus, cpus,
                                                      [&](const Job& other) { return lies_in(other.user, account); });
  }
  return is_passed;
}

}  // namespace fairledger::test
