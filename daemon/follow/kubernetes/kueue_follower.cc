#include "daemon/follow/kubernetes/kueue_follower.h"

#include <algorithm>
#include "ledger/journal.h"

namespace fairledger::kubernetes {

KueueFollower::KueueFollower(const ObservedHistory& history, const std::vector<TimedEvent>& config_changes)
    : queues_(config_changes, history.span().is_nothing()
                                  ? std::chrono::floor<Duration>(std::chrono::system_clock::now())
                                  : history.span().from) {}

void KueueFollower::take(const Message& message, const Moment& moment) {
  if (const auto* const settings = std::get_if<QueueSettings>(&message.object)) {
    queues_.see(*settings, moment);
    if (moment.is_listed) {
      listed_.insert(settings->entries.begin()->first);
    }
  } else if (const auto* const workload = std::get_if<Workload>(&message.object)) {
    if (tracks_[workload->facts.uid].see(*workload, moment)) {
      unsaved_.insert(workload->facts.uid);
    }
    if (moment.is_deleted) {
      gone_.insert(workload->facts.uid);
    }
  }
}

void KueueFollower::join_ledger(const std::filesystem::path& ledger) {
  const Journal journal = Journal::read(ledger);
  const ObservedHistory history(journal);
  for (ObservedWorkload& recorded : history.workloads()) {
    recorded.seen = recorded.end ? recorded.seen : std::max(recorded.seen, history.span().to);
    if (const auto listed = tracks_.find(recorded.uid); listed != tracks_.end()) {
      const Instant seen = listed->second.row.seen;
      listed->second.join_recorded(recorded, /*amends=*/false);
      if (listed->second.row == recorded) {
        unsaved_.erase(recorded.uid);
      }
      listed->second.row.seen = seen;
    } else if (!recorded.end) {
      tracks_[recorded.uid] = {recorded};
    }
  }
}

void KueueFollower::end_list(Collection collection, const Period& unseen, const std::filesystem::path& ledger) {
  static const std::map<Collection, std::string> tables{{Collection::cohorts, "cohort"},
                                                        {Collection::flavors, "flavor"},
                                                        {Collection::priority_classes, "priorityClass"},
                                                        {Collection::cluster_queues, "queue"},
                                                        {Collection::local_queues, "localQueue"}};
  if (const auto table = tables.find(collection); table != tables.end()) {
    queues_.keep_only(listed_, {table->second}, unseen.to);
    std::erase_if(listed_, [&](const KueueKey& key) { return key.table == table->second; });
  }
  if (collection != Collection::workloads) {
    return;
  }
  if (!has_joined_ledger_) {
    join_ledger(ledger);
    has_joined_ledger_ = true;
  }
  for (auto& [uid, track] : tracks_) {
    if (track.row.seen < unseen.to && gone_.insert(uid).second && !track.row.end) {
      track.row.seen = std::max(track.row.seen, unseen.from);
      track.lose(lost_);
      unsaved_.insert(uid);
    }
  }
}

void KueueFollower::flush(const Payers& payers, const Namespaces& namespaces, Findings& findings) {
  std::ranges::move(queues_.take(), std::back_inserter(findings.config_changes));
  if (has_joined_ledger_) {
    std::ranges::transform(std::exchange(unsaved_, {}), std::back_inserter(findings.workloads),
                           [&](const JobId& uid) { return tracks_.at(uid).completed(payers, namespaces); });
    std::ranges::for_each(std::exchange(gone_, {}), [&](const JobId& uid) { tracks_.erase(uid); });
    findings.count(std::exchange(lost_, lost_workloads_note()));
  }
}

}  // namespace fairledger::kubernetes
