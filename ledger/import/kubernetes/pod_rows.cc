#include "ledger/import/kubernetes/pod_rows.h"

#include <deque>

#include "ledger/import/kubernetes/wait_cause.h"

namespace fairledger::kubernetes {
namespace {

std::vector<Period> watched_periods(const ObservedHistory& history) {
  std::vector<Period> watched;
  for (const ObservedHistory::Import& import : history.imports()) {
    const Period& covers = import.batch.covers;
    if (import.voided_at || import.batch.pods != PodSource::watch || covers.is_nothing()) {
      continue;
    }
    if (!watched.empty() && watched.back().to == covers.from) {
      watched.back().to = covers.to;
    } else {
      watched.push_back(covers);
    }
  }
  for (const auto& [gap, reason] : history.gaps()) {
    watched = without(watched, gap);
  }
  for (const Period& sample : history.samples()) {
    watched = without(watched, sample);
  }
  return watched;
}

}  // namespace

RecordedPods::RecordedPods(const ObservedHistory& history, const PodTracks& wanted, const MeterNews& news)
    : watched(watched_periods(history)) {
  for (const ObservedHistory::Import& import : history.imports()) {
    if (!import.voided_at && import.batch.pods != PodSource::none && !import.batch.covers.is_nothing()) {
      seen_until = std::max(seen_until.value_or(Instant()), import.batch.covers.to);
    }
  }
  absl::flat_hash_map<std::string_view, std::vector<ObservedJob>> rows;
  std::deque<JobId> open;
  Instant earliest = latest_time;
  for (const auto& [uid, track] : wanted) {
    rows[uid.text()];
    earliest = std::min(earliest, track.rows.front().submit);
  }
  history.for_each_row(
      {.from = std::min(news.since, latest_time + Duration(1))}, [&](RowNumber /*row*/, const ObservedJob& job) {
        if (job.from_kubernetes && (!job.end || news.bears_on(job.job, job.agent)) && !rows.contains(job.job.text())) {
          rows[open.emplace_back(job.job).text()];
          earliest = std::min(earliest, job.submit);
        }
      });
  history.for_each_block({.from = earliest}, [&](const JobBlock& block, RowNumber first_row) {
    std::vector<bool> is_wanted(block.size());
    block.for_each_id([&](std::size_t row, std::string_view id, std::string_view /*alias*/) {
      is_wanted[row] =
          history.standing()[first_row + row] && block.has(JobBlock::from_kubernetes, row) && rows.contains(id);
    });
    block.for_each_job([&](std::size_t row) { return is_wanted[row]; },
                       [&](std::size_t /*row*/, const ObservedJob& job) { rows.at(job.job.text()).push_back(job); });
  });
  for (auto& [uid, of_pod] : rows) {
    if (PodTrack track = track_of(std::move(of_pod), seen_until.value_or(Instant())); !track.rows.empty()) {
      tracks.emplace(JobId(uid), std::move(track));
    }
  }
}

void join_recorded(PodTrack& track, const PodTrack& recorded, bool amends) {
  PodTrack both = recorded;
  both.join(std::move(track));
  track = std::move(both);
  if (const ObservedJob& first = recorded.rows.front(); (recorded.has_started() || recorded.has_ended()) && !amends) {
    track.payer.clear();
    for (ObservedJob& row : track.rows) {
      row.role = first.role;
      row.user = first.user;
    }
  }
}

void complete_rows(PodTrack& track, const Payers& payers, const Namespaces& namespaces, const ClusterRecord& cluster) {
  const ObservedJob& first = track.rows.front();
  const NodeConstraints constraints{std::string(first.details.constraints.text())};
  const bool is_against_constraints = first.start && !constraints.admit(cluster.labels_at(first.agent, *first.start));
  const Name cause = without_tenants(first.details.reason, namespaces);
  for (ObservedJob& row : track.rows) {
    if (!track.payer.empty()) {
      row.role = payers.role_of(track.payer, track.space(), namespaces);
      row.user = payers.user_of(track.payer, track.space(), namespaces);
    }
    if (is_against_constraints) {
      row.details.constraints = Name(pinned_to(row.agent, constraints).text());
    }
    row.details.reason = cause;
  }
  track.payer = {};
}

std::vector<ObservedJob> withdrawn_rows(const std::vector<ObservedJob>& rows, const PodTrack& track) {
  std::vector<ObservedJob> withdrawn;
  for (const ObservedJob& row : track.journaled) {
    if (std::ranges::count(rows, row.submit, &ObservedJob::submit) == 0) {
      withdrawn.push_back(row);
      withdrawn.back().end = row.start.value_or(row.submit);
      withdrawn.back().details.state = Name(resized_state);
    }
  }
  return withdrawn;
}

Note lost_pods_note() {
  return counted_note("lost",
                      "Pods that were gone when next looked for, and count only until they were last seen: {count}.");
}

void count_pod(Note& note, const PodTrack& track) {
  const ObservedJob& row = track.rows.front();
  note.count(row.role, row.user, row.shown_id());
}

}  // namespace fairledger::kubernetes
