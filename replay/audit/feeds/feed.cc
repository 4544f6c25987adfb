#include "replay/audit/feeds/feed.h"
#include "ledger/os/parallel.h"

namespace fairledger::audit {

void play_from_each(Feed& feed, const std::vector<Instant>& times, const Progress& progress,
                    const std::function<void(std::size_t, Feed&, const Progress&)>& play) {
  in_parallel(times.size(), 0, progress, [&](std::size_t index, const Progress& part) {
    const std::unique_ptr<Feed> own = feed.beginning_at(times[index]);
    expect(own != nullptr || times.size() == 1, "a feed plays on one thread");
    play(index, own == nullptr ? feed : *own, part);
  });
}

std::unique_ptr<Feed> feed_of(const Journal& journal, const AuditQuery& query) {
  for (const PolicyDocument& patch : query.ideal.overrides) {
    for (const std::string& config_changes : patch.settings()) {
      if (config_changes.starts_with("offers")) {
        refuse("{} changes what would have been offered, which is a question for `replay`", quote(config_changes));
      }
    }
  }
  if (journal.opening().kind == HistoryKind::observed) {
    return queue_feed(journal, query);
  }
  if (!query.ideal.cluster.empty()) {
    refuse("this ledger records its agents; to try another cluster, use `replay`");
  }
  std::vector<TimedEvent> policies;
  for (const Record& record : journal.policy_changes(SIZE_MAX)) {
    if (record.time < query.period.to) {
      policies.push_back({record.time, std::get<AppliedEvent>(record.body).event});
    }
  }
  const bool is_of_kubernetes = Policy::from(ClusterConfig::before(policies).policy()).kubernetes_cluster.has_value();
  return uses_slurms_scheduler(policies) || uses_kueue(policies) || is_of_kubernetes ? queue_feed(journal, query)
                                                                                     : decided_feed(journal, query);
}

}  // namespace fairledger::audit
