#include "ledger/import/kubernetes/metered_rows.h"

#include "allocator/resource_names.h"
#include "ledger/history/gpu_type.h"
#include "ledger/import/kubernetes/metering/gpu_names.h"

namespace fairledger::kubernetes {
namespace {

bool has_uncounted(const HeldOverTime& held) {
  return std::ranges::any_of(held, [](const auto& step) { return !step.second[uncounted_kind()].is_zero(); });
}

// A claim goes with its pod, so what the ledger has of the past is all that is left of it.
HeldOverTime claimed_by(const PodTrack& track, const Claims& claims) {
  const Amount count = track.rows.front().resources[Kind(asks::claims)];
  if (count.is_zero() || !track.has_started()) {
    return {};
  }
  HeldOverTime now = claims.held_by(track.rows.front().job, count);
  if (track.claimed.empty() || has_uncounted(track.claimed)) {
    return now;
  }
  HeldOverTime both = track.claimed;
  if (!has_uncounted(now)) {
    both[track.claimed_until] = held_at(now, track.claimed_until);
    both.insert(now.upper_bound(track.claimed_until), now.end());
  }
  return both;
}

void meter_row(ObservedJob& row, const Resources& claimed, const NodeLabels& node, bool is_charged) {
  Resources request = row.resources;
  const auto* const earlier_type = std::ranges::find_if(row.details.other, is_gpu_type, &Resource::kind);
  const Kind type = gpu_type_in(node).value_or(earlier_type == row.details.other.end() ? Kind() : earlier_type->kind);
  row.resources = is_charged ? metered(request, node) + claimed : Resources();
  row.details.other = {};
  row.details.other.add(uncounted_kind(), row.start ? row.resources[uncounted_kind()] : Amount());
  row.resources.set(uncounted_kind(), Amount());
  if (!type.text().empty()) {
    row.details.other.add(type, row.resources[Kind::gpus()]);
  }
  for (const auto& [kind, amount] : claimed) {
    request.add(Kind(fmt::format("{}{}", asks::claimed, kind.text())), amount);
  }
  row.details.requested = request == row.resources ? Resources() : request;
}

}  // namespace

void note_run(const PodTrack& track, Claims& claims) {
  if (const ObservedJob& first = track.rows.front(); first.start && !first.resources[Kind(asks::claims)].is_zero()) {
    claims.note_run(first.job, {*first.start, track.rows.back().end.value_or(never)});
  }
}

std::vector<ObservedJob> metered_rows(const PodTrack& track, const ClusterRecord& cluster) {
  const ObservedJob& first = track.rows.front();
  const Period run{first.start.value_or(never), track.rows.back().end.value_or(never)};
  const NodeLabels& node = cluster.labels_at(first.agent, run.from);
  const Instant cut = cluster.silences_of(first.agent).cut_off(run, track.rows.back().details.state.text());
  const HeldOverTime claimed = claimed_by(track, cluster.claims());
  std::set<Instant> changes{cut};
  for (const auto& [time, held] : claimed) {
    changes.insert(time != Instant::min() && held != held_at(claimed, time - Duration(1)) ? time : cut);
  }
  std::vector<ObservedJob> rows;
  for (const ObservedJob& row : track.rows) {
    rows.push_back(row);
    for (auto time = changes.upper_bound(row.start.value_or(never));
         time != changes.end() && *time < row.end.value_or(never); ++time) {
      split_last(rows, *time, Name(*time == cut ? node_fail_state : resized_state));
    }
  }
  for (ObservedJob& row : rows) {
    meter_row(row, held_at(claimed, row.start.value_or(never)), node, !row.start || *row.start < cut);
    if (row.is_resize()) {
      row.details.constraints =
          Name(pinned_to(row.agent, NodeConstraints(std::string(row.details.constraints.text()))).text());
    }
  }
  return rows;
}

PodTrack track_of(std::vector<ObservedJob> rows, Instant seen) {
  std::ranges::sort(rows, {}, &ObservedJob::submit);
  // Further rows of no length were withdrawn by a better source.
  std::erase_if(rows, [](const ObservedJob& row) { return row.is_resize() && row.end == row.start; });
  PodTrack track;
  track.seen = track.claimed_until = rows.empty() ? seen : rows.back().end.value_or(seen);
  // One row that is just as it was requested needs no copy, and most pods have that.
  if (rows.size() != 1 || !rows.front().details.requested.empty()) {
    track.journaled = rows;
  }
  for (ObservedJob& row : rows) {
    const Resources stated = row.details.requested.empty() ? row.resources : std::exchange(row.details.requested, {});
    Resources claimed;
    row.resources = {};
    for (const auto& [kind, amount] : stated) {
      const bool is_claimed = kind.text().starts_with(asks::claimed);
      (is_claimed ? claimed : row.resources)
          .add(is_claimed ? Kind(kind.text().substr(asks::claimed.size())) : kind, amount);
    }
    if (row.start && !row.resources[Kind(asks::claims)].is_zero()) {
      track.claimed[track.claimed.empty() ? Instant::min() : *row.start] = claimed;
    }
    if (!track.rows.empty() && track.rows.back().resources == row.resources) {
      track.rows.back().end = row.end;
      track.rows.back().details.state = row.details.state;
    } else {
      track.rows.push_back(std::move(row));
    }
  }
  return track;
}

}  // namespace fairledger::kubernetes
