#include <algorithm>
#include <ranges>
#include "ledger/history/observed_history.h"
#include "ledger/import/input/reading.h"
#include "ledger/import/kubernetes/captures.h"
#include "ledger/import/kubernetes/queue_changes.h"

namespace fairledger::kubernetes {
namespace {

// A list from the server has all objects of its kinds, and of LocalQueues at least those of its namespaces.
void remove_unlisted(const Capture& list, Instant time, QueueChanges& changes) {
  std::set<KueueKey> present;
  std::set<KueueKey> prefixes;
  for (const auto& [settings, moment] : list.queues) {
    for (const auto& [key, json] : settings.entries) {
      present.insert(key);
      if (settings.created != Instant()) {
        prefixes.insert({key.table, key.name.substr(0, key.name.find('/') + 1)});
      }
    }
  }
  std::ranges::for_each(prefixes, [&](const KueueKey& prefix) { changes.keep_only(present, prefix, time); });
}

// `now` is the time of the files that have none of their own.
void take_queues(const std::deque<Capture>& captures, Instant now, QueueChanges& changes) {
  std::vector<const Capture*> ordered;
  std::ranges::transform(captures, std::back_inserter(ordered), [](const Capture& capture) { return &capture; });
  // A Configuration says more than the queues' status, and a watch more than a list.
  std::ranges::stable_sort(ordered, {}, [](const Capture* capture) {
    return std::pair(
        std::ranges::none_of(capture->queues,
                             [](const auto& seen) { return seen.first.entries.begin()->first.table.empty(); }),
        !capture->is_stamped);
  });
  for (const Capture* capture : ordered) {
    for (auto [settings, moment] : capture->queues) {
      moment.not_before = now;
      changes.see(settings, moment);
    }
    if (capture->is_list && capture->is_complete()) {
      remove_unlisted(*capture, now, changes);
    }
  }
}

bool is_missing_from(const Capture& capture, const Scope& scope, const ObservedWorkload& workload) {
  return !workload.end && capture.is_complete() && capture.begin() > workload.seen &&
         scope.has(NamespaceId(workload.space()));
}

}  // namespace

void Captures::settle_kueue(const ObservedHistory& history, const std::vector<TimedEvent>& config_changes,
                            const ImportOptions& options, Findings& findings) {
  WorkloadTracks tracks;
  std::vector<std::pair<const Capture*, Scope>> looks;
  Period known = history.span();
  known.extend_to(findings.span);
  for (Capture& capture : all) {
    Scope scope;
    for (auto& [uid, track] : capture.workloads) {
      scope.add(NamespaceId(track.row.space()));
      track.row.seen = track.row.end.value_or(std::max(capture.clock, track.row.seen));
      known.extend_to(Period{track.row.created, track.row.seen});
      if (const auto [place, is_new] = tracks.try_emplace(uid, track); !is_new) {
        place->second.join(track);
      }
    }
    if (!std::exchange(capture.workloads, {}).empty()) {
      looks.emplace_back(&capture, scope);
    }
  }
  const auto is_missing = [&](const ObservedWorkload& workload) {
    return std::ranges::any_of(looks,
                               [&](const auto& look) { return is_missing_from(*look.first, look.second, workload); });
  };
  for (const ObservedWorkload& recorded : tracks.empty() ? std::vector<ObservedWorkload>() : history.workloads()) {
    if (const auto track = tracks.find(recorded.uid); track != tracks.end()) {
      track->second.join_recorded(recorded, options.amend);
    } else if (is_missing(recorded)) {
      tracks[recorded.uid] = {recorded};
    }
  }
  Note lost = lost_workloads_note();
  std::vector<WorkloadTrack*> ordered;
  std::ranges::transform(tracks, std::back_inserter(ordered), [](auto& entry) { return &entry.second; });
  std::ranges::sort(ordered, {}, [](const WorkloadTrack* track) {
    return std::tie(track->row.attempts.front().queued, track->row.uid);
  });
  for (WorkloadTrack* track : ordered) {
    if (is_missing(track->completed(payers, namespaces))) {
      track->lose(lost);
    }
    findings.workloads.push_back(std::move(track->row));
  }
  findings.note(lost);
  QueueChanges changes(config_changes, known.is_nothing() ? never : known.from);
  take_queues(all, options.since != Instant() || known.is_nothing() ? options.since : known.to, changes);
  std::ranges::move(changes.take(), std::back_inserter(findings.config_changes));
}

}  // namespace fairledger::kubernetes
