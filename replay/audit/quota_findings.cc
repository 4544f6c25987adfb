// The findings that are Kueue's own.
#include <algorithm>
#include "ledger/history/cluster_config.h"
#include "replay/audit/passes.h"
#include "replay/waits/quota_play.h"
#include "replay/waits/summaries.h"

namespace fairledger::audit {
namespace {

Name tenant_of(const JobSpec& spec, const AuditQuery& query) { return Name(spec.tenant().name(query.by)); }

bool is_asked_about(const JobSpec& spec, const AuditQuery& query) {
  return query.only.has(spec.declared.role, spec.user) && query.only.partition.empty();
}

Episode episode_of(Finding finding, const Resources& cluster) {
  const double all = static_cast<double>(std::max(cluster[finding.resource], Amount::units(1)).thousandths()) / 1000;
  keep_largest(finding.held_by, most_holders,
               [&](const Finding::Holder& holder) { return holder.excess[finding.resource]; });
  return {.kind = finding.kind,
          .tenant = finding.tenant,
          .period = finding.period,
          .harm = finding.shortfall[finding.resource].hours() * 3600 / all,
          .finding = std::move(finding)};
}

void add_shortfall(Finding& finding, Cause cause, AmountTime amount) {
  finding.shortfall.add(finding.resource, amount);
  finding.causes.at(static_cast<std::size_t>(cause)).add(finding.resource, amount);
}

// Findings that go on for as long as each stretch extends them.
template <class Key>
class OpenFindings {
 public:
  explicit OpenFindings(Duration lasting) : lasting_(lasting) {}

  Finding& extend(const Key& key, const Period& stretch, const Finding& start) {
    Finding*& latest = latest_[key];
    if (latest == nullptr || latest->period.to < stretch.from) {
      // One that was too short gives up its place.
      latest = latest == nullptr || latest->period.length() >= lasting_ ? &all_.emplace_back() : latest;
      *latest = start;
    }
    latest->period.to = stretch.to;
    return *latest;
  }

  void finish(const Resources& cluster, std::vector<Episode>& episodes) const {
    for (const Finding& finding : all_) {
      if (finding.period.length() >= lasting_) {
        episodes.push_back(episode_of(finding, cluster));
      }
    }
  }

 private:
  Duration lasting_;
  std::deque<Finding> all_;
  std::map<Key, Finding*> latest_;
};

class LentQuota {
 public:
  explicit LentQuota(const AuditQuery& query) : query_(query), open_(query.lasting) {}

  void note_hold(const QuotaAttempt& attempt, const kueue::Member& queue, const kueue::Charges& charges, int sign) {
    for (const auto& [cell, amount] : charges) {
      Amount& held = held_[{queue.name, cell}][tenant_of(*attempt.row.spec, query_)];
      held = sign > 0 ? held + amount : held - amount;
    }
  }

  // The oldest Workloads come first, and count as far as the queue's own quota would cover them.
  void pass(const Period& stretch, const kueue::Quotas& quotas, std::vector<const PendingWorkloads*> all) {
    std::ranges::sort(all, {}, [](const PendingWorkloads* like) {
      return std::tie(oldest_of(*like).first_queued, oldest_of(*like).row.id);
    });
    std::map<std::pair<const kueue::Member*, kueue::Cell>, Amount> promised;
    std::set<const Finding*> seen;
    for (const PendingWorkloads* like : all) {
      const kueue::Member& queue = *like->request.queue;
      const kueue::Cell cell = like->reason.cell;
      const kueue::Member::Account& account = queue.accounts[cell];
      const Amount each = charge_in(like->request, cell);
      Amount& more = promised[{&queue, cell}];
      const Amount lacks =
          each * std::min<TaskCount>(std::ssize(like->members), (account.quota - account.usage - more) / each);
      if (lacks.is_zero()) {
        continue;
      }
      more += lacks;
      const JobRow& row = oldest_of(*like).row;
      const auto& [flavor, resource] = quotas.cells()[cell];
      const Name tenant = tenant_of(*row.spec, query_);
      Finding& finding = open_.extend(
          {tenant, queue.name, flavor, resource}, stretch,
          {.kind = Finding::Kind::below_nominal,
           .tenant = tenant,
           .period = stretch,
           .resource = resource,
           .in_queue = Finding::InQueue{queue.name, flavor,
                                        like->reason.member == nullptr ? Name() : like->reason.member->name, row.id}});
      add_shortfall(finding, Cause::others_tasks, AmountTime::of(lacks, stretch.length()));
      if (seen.insert(&finding).second) {
        finding.used.add(resource, AmountTime::of(account.usage, stretch.length()));
        finding.entitled.add(resource, AmountTime::of(account.quota, stretch.length()));
        add_borrower(like->reason, stretch.length(), finding);
      }
    }
  }

  void finish(const Resources& cluster, std::vector<Episode>& episodes) const { open_.finish(cluster, episodes); }

 private:
  static const QuotaAttempt& oldest_of(const PendingWorkloads& like) {
    return *std::ranges::min_element(like.members, {}, [](const auto& member) {
              return std::tie(member.first->first_queued, member.first->row.id);
            })->first;
  }

  static Amount charge_in(const kueue::Request& request, kueue::Cell cell) {
    Amount sum;
    for (const kueue::Request::Part& part : request.parts) {
      std::ranges::for_each(part.options,
                            [&](const kueue::Request::Option& option) { sum += option.charges.of(cell); });
    }
    return sum;
  }

  // It goes by the tenant that holds most in its queue.
  void add_borrower(const kueue::Reason& reason, Duration length, Finding& finding) {
    if (reason.member == nullptr) {
      return;
    }
    const std::map<Name, Amount>& tenants = held_.at({reason.member->name, reason.cell});
    const Name& tenant = std::ranges::max_element(tenants, {}, [](const auto& entry) { return entry.second; })->first;
    auto holder = std::ranges::find(finding.held_by, tenant, &Finding::Holder::tenant);
    holder = holder == finding.held_by.end() ? finding.held_by.insert(holder, {tenant}) : holder;
    const kueue::Member::Account& account = reason.member->accounts[reason.cell];
    holder->excess.add(finding.resource, AmountTime::of(account.usage - account.quota, length));
  }

  const AuditQuery& query_;
  std::map<std::pair<Name, kueue::Cell>, std::map<Name, Amount>> held_;
  OpenFindings<std::tuple<Name, Name, Name, Kind>> open_;
};

Finding preemption_finding(const Name& tenant, std::span<const QuotaAttempt* const> evicted) {
  Finding finding{.kind = Finding::Kind::repeated_preemption,
                  .tenant = tenant,
                  .period = Period::nothing(),
                  .in_queue = Finding::InQueue()};
  std::map<JobId, ResourceTime> lost;
  for (const QuotaAttempt* attempt : evicted) {
    finding.period.extend_to(Period{std::min(attempt->ran.from, attempt->ran.to - Duration(1)), attempt->ran.to});
    finding.shortfall += attempt->eviction->lost;
    finding.in_queue->evictions += attempt->eviction->count;
    lost[attempt->row.id] += attempt->eviction->lost;
  }
  finding.resource = finding.shortfall[Kind::gpus()].count > 0 ? Kind::gpus() : Kind::cpus();
  finding.used = finding.causes.at(static_cast<std::size_t>(Cause::others_tasks)) = finding.shortfall;
  finding.in_queue->workload =
      std::ranges::max_element(lost, {}, [&](const auto& entry) { return entry.second[finding.resource]; })->first;
  return finding;
}

// Two or more of one tenant, each within an hour of the one before.
void add_preemptions(const QueueRecord& record, const AuditQuery& query, const Resources& cluster,
                     std::vector<Episode>& episodes) {
  std::map<Name, std::vector<const QuotaAttempt*>> evicted;
  for (const QuotaAttempt& attempt : record.attempts) {
    const bool was_preempted = attempt.eviction && (attempt.eviction->reason.text() == "Preempted" ||
                                                    attempt.eviction->reason.text().starts_with("InC"));
    if (was_preempted && record.period.contains(attempt.eviction->time) && is_asked_about(*attempt.row.spec, query)) {
      evicted[tenant_of(*attempt.row.spec, query)].push_back(&attempt);
    }
  }
  for (auto& [tenant, all] : evicted) {
    std::ranges::stable_sort(all, {}, [](const QuotaAttempt* attempt) { return attempt->ran.to; });
    for (auto first = all.begin(); first != all.end();) {
      const auto gap = std::adjacent_find(first, all.end(), [](const QuotaAttempt* a, const QuotaAttempt* b) {
        return b->ran.to - a->ran.to > std::chrono::hours(1);
      });
      const auto end = gap == all.end() ? gap : gap + 1;
      if (Finding finding = preemption_finding(tenant, {std::exchange(first, end), end});
          finding.in_queue->evictions > 1 && !finding.shortfall.empty()) {
        finding.period = finding.period.clipped_to(record.period);
        episodes.push_back(episode_of(std::move(finding), cluster));
      }
    }
  }
}

class ScatterWatcher : public QueueObserver {
 public:
  ScatterWatcher(RecordedQueue& queue, const AuditQuery& query, std::vector<Episode>& episodes)
      : queue_(queue), query_(query), episodes_(episodes), open_(query.lasting) {}

  void note_wait(const WaitingClass& jobs, WaitId id, const Wait& wait, int sign) final {
    const JobSpec& spec = *wait.job->spec;
    if (sign < 0) {
      admitted_.erase(id);
    } else if (spec.is_kueues() && spec.has_wait() && !jobs.asked[Kind::gpus()].is_zero() &&
               is_asked_about(spec, query_)) {
      admitted_[id] = &jobs;
    }
  }

  void review(Reasons& reasons) final {
    scattered_.clear();
    for (const auto& [id, jobs] : admitted_) {
      Amount free;
      Amount most_on_one;
      reasons.open_nodes(*jobs).for_each([&](NodeIndex node) {
        const Amount gpus = queue_.site().nodes().free_on(node)[Kind::gpus()];
        free += gpus;
        most_on_one = std::max(most_on_one, gpus);
      });
      if (const Amount asked = jobs->asked[Kind::gpus()]; most_on_one < asked && asked <= free) {
        scattered_.push_back({jobs->waits.at(id).job, asked, free});
      }
    }
  }

  void pass(const Period& stretch) final {
    for (const auto& [row, asked, free] : scattered_) {
      const Name tenant = tenant_of(*row->spec, query_);
      Finding& finding = open_.extend(row->id, stretch,
                                      {.kind = Finding::Kind::scattered,
                                       .tenant = tenant,
                                       .period = stretch,
                                       .resource = Kind::gpus(),
                                       .in_queue = Finding::InQueue{.workload = row->id}});
      add_shortfall(finding, Cause::fragmented, AmountTime::of(asked, stretch.length()));
      finding.in_queue->free += AmountTime::of(free, stretch.length());
    }
  }

  void finish() final { open_.finish(queue_.site().nodes().total(), episodes_); }

 private:
  struct Pod {
    const JobRow* row;
    Amount asked;
    Amount free;
  };

  RecordedQueue& queue_;
  const AuditQuery& query_;
  std::vector<Episode>& episodes_;
  std::map<WaitId, const WaitingClass*> admitted_;
  std::vector<Pod> scattered_;
  OpenFindings<JobId> open_;
};

}  // namespace

std::vector<Episode> quota_episodes(const QueueRecord& record, const AuditQuery& query) {
  std::vector<Episode> episodes;
  if (record.attempts.empty()) {
    return episodes;
  }
  const Resources cluster = ClusterConfig::before(record.config_changes, record.period.to).capacity().total();
  LentQuota lent(query);
  play_quotas(record, record.period,
              {.is_about = [&](const QuotaAttempt& attempt) { return is_asked_about(*attempt.row.spec, query); },
               .on_hold = std::bind_front(&LentQuota::note_hold, &lent),
               .on_lent = std::bind_front(&LentQuota::pass, &lent)});
  lent.finish(cluster, episodes);
  add_preemptions(record, query, cluster, episodes);
  return episodes;
}

std::unique_ptr<QueueObserver> scatter_watcher(RecordedQueue& queue, const AuditQuery& query,
                                               std::vector<Episode>& episodes) {
  return std::make_unique<ScatterWatcher>(queue, query, episodes);
}

}  // namespace fairledger::audit
