#include "replay/audit/feeds/feed.h"

#include "replay/nothing_recorded.h"
#include "replay/whatif/setting_notes.h"

namespace fairledger::audit {

void ConfigPlayer::advance(ShareTracker& tracker, Instant time) {
  for (; next_ < config_changes_.size() && config_changes_[next_].time <= time; ++next_) {
    const auto& [at, event] = config_changes_[next_];
    tracker.advance(at);
    config_.follow(event);
    if (std::holds_alternative<PolicyChanged>(event)) {
      tracker.set_policy(Policy::from(config_.policy()));
    } else {
      tracker.set_capacity(config_.capacity().total(), config_.capacity().total());
    }
  }
  tracker.advance(time);
}

Period audited_period(const AuditQuery& query, const Period& span, HistoryKind kind) {
  if (span.is_nothing()) {
    throw NothingRecorded("the ledger holds no history");
  }
  if (query.only_at_end) {  // a decided ledger's last events have begun to hold, while an import's runs stop at its end
    const Instant from = span.to - Duration(kind == HistoryKind::decided ? 0 : 1);
    return {from, from + Duration(1)};
  }
  const Period period = query.period.clipped_to(span);
  if (period.empty() && query.period != Period()) {
    throw NothingRecorded(fmt::format("the period is empty: the record covers {} up to {}",
                                      query.zone.rfc3339(span.from), query.zone.rfc3339(span.to)));
  }
  return period;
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
  return uses_slurms_scheduler(policies) || is_of_kubernetes ? queue_feed(journal, query)
                                                             : decided_feed(journal, query);
}

}  // namespace fairledger::audit
