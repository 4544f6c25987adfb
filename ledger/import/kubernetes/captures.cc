#include "ledger/import/kubernetes/captures.h"

#include <ranges>

#include "ledger/usage/pod_notes.h"

namespace fairledger::kubernetes {
namespace {

// A time at which all pods in the scope were seen.
struct FullLook {
  Scope scope;
  Instant time;
};

Scope scope_of(const PodTracks& tracks) {
  Scope scope;
  for (const auto& [uid, track] : tracks) {
    scope.add(track.space());
  }
  return scope;
}

class Settlement {
 public:
  Settlement(Captures& captures, const std::vector<TimedEvent>& config_changes, const ImportOptions& options,
             Findings& findings)
      : captures_(captures), options_(options), findings_(findings), cluster_(config_changes) {}

  void run(const ObservedHistory& history, const JobSink& sink) {
    // Of watches that began together, one with stamps goes first, and so dates the changes of nodes.
    std::ranges::stable_sort(captures_.all, {}, [](const Capture& capture) {
      return capture.begin() - (capture.is_stamped ? unnoticed_lead : Duration());
    });
    stretch_to_stated_period();
    take_slices(/*of_later_changes=*/false);
    for (Capture& capture : captures_.all) {
      take_nodes(capture);
      take_quotas(capture);
      take_pods(capture);
    }
    std::ranges::for_each(captures_.claims, [&](const DeviceClaim& claim) { cluster_.see(claim); });
    take_slices(/*of_later_changes=*/true);
    std::ranges::move(cluster_.take_changes(), std::back_inserter(findings_.config_changes));
    if (const MeterNews news = cluster_.take_news(); !tracks_.empty() || !news.empty()) {
      check_namespaces();
      RecordedPods recorded(history, tracks_, news);
      join_with(recorded);
      lose_missing_pods();
      deliver(news, sink);
      add_gaps(recorded, history);
    }
  }

 private:
  // No file says when it was taken, so the user's word goes for the last of them, and for the first watch.
  void stretch_to_stated_period() {
    auto with_pods = captures_.all | std::views::filter([](const Capture& capture) { return !capture.pods.empty(); });
    if (with_pods.empty()) {
      return;
    }
    if (Capture& last = *std::ranges::max_element(with_pods, {}, &Capture::clock); options_.period.to != never) {
      last.clock = std::max(last.clock, options_.period.to);
    }
    if (Capture& first = with_pods.front(); options_.period.from != Period().from && first.is_watch) {
      first.first_look = std::min(first.first_look, options_.period.from);
    }
  }

  // A node has its devices from when it joins, unless a watch shows them to change.
  void take_slices(bool of_later_changes) {
    std::set<Name> seen;
    for (const auto& [slice, moment] : captures_.slices) {
      if ((!seen.insert(slice.name).second || moment.is_deleted) == of_later_changes) {
        cluster_.see(slice, moment);
      }
    }
  }

  void take_nodes(const Capture& capture) {
    std::set<AgentId> present;
    bool shares_a_node = false;
    for (auto [node, moment] : capture.nodes) {
      shares_a_node |= !present.contains(node.name) && cluster_.has_node(node.name);
      present.insert(node.name);
      moment.not_before = moment.is_listed ? capture.begin() : moment.not_before;
      cluster_.see(node, moment);
    }
    if (!present.empty() && capture.is_complete() && (capture.is_list || shares_a_node)) {
      cluster_.keep_only(present, capture.begin());
    }
    if (!present.empty() && capture.is_watch && !capture.is_stamped) {
      findings_.note(general_note(
          "undated_changes",
          "A watch of nodes without stamps does not say when a node was uncordoned or removed, so that is dated by the "
          "change before it."));
    }
  }

  void take_quotas(const Capture& capture) {
    Scope scope;
    for (const auto& [quota, moment] : capture.quotas) {
      scope.add(quota.space);
    }
    if (capture.is_list && capture.is_complete() && !capture.quotas.empty()) {
      cluster_.forget_quotas(scope.only(), capture.clock);
    }
    for (auto [quota, moment] : capture.quotas) {
      // A list of quotas has no recent time of its own, so it is taken to be as new as the import's other files.
      moment.not_before = capture.is_list ? std::max(latest_clock(), moment.not_before) : moment.not_before;
      cluster_.see(quota, moment);
      if (!capture.is_list) {
        cluster_.settle_limits(captures_.payers, captures_.namespaces);
      }
      if (captures_.payers.role_of_namespace(quota.space, captures_.namespaces).empty()) {
        findings_.note(general_note(
            "quotas_unused", "Quotas are not limits here, since --role-from gives a namespace no role of its own."));
      }
    }
    cluster_.settle_limits(captures_.payers, captures_.namespaces);
  }

  Instant latest_clock() const { return std::ranges::max(captures_.all | std::views::transform(&Capture::clock)); }

  void take_pods(Capture& capture) {
    if (capture.pods.empty()) {
      return;
    }
    findings_.pods = std::max(findings_.pods, capture.is_watch ? PodSource::watch : PodSource::list);
    findings_.span.extend_to(capture.clock);
    if (capture.is_watch) {
      watched_.push_back({capture.first_look, capture.clock});
    }
    if (capture.is_complete()) {
      looks_.push_back({scope_of(capture.pods), capture.begin()});
    }
    if (capture.awaits_page) {
      findings_.note(general_note("incomplete_source", "A list of pods has further pages, which were not imported."));
    }
    for (auto& [uid, track] : capture.pods) {
      track.seen = track.rows.back().end.value_or(capture.clock);
      if (const auto [known, is_new] = tracks_.try_emplace(uid, std::move(track)); !is_new) {
        known->second.join(std::move(track));  // NOLINT(bugprone-use-after-move): it was not inserted
      }
    }
    capture.pods = {};
  }

  void check_namespaces() const {
    for (const auto& [uid, track] : tracks_) {
      if (captures_.payers.needs_namespaces() && captures_.namespaces.empty()) {
        refuse("namespace-label needs the namespaces: import `kubectl get namespaces -o json` together with the pods");
      }
      if (captures_.payers.needs_namespaces() && !captures_.namespaces.contains(track.space())) {
        findings_.note(
            general_note("unknown_namespaces",
                         "Some pods are of namespaces that the files do not list, whose labels count as \"unknown\"."));
      }
    }
  }

  void join_with(const RecordedPods& recorded) {
    for (const auto& [uid, old] : recorded.tracks) {
      if (const auto [known, is_new] = tracks_.try_emplace(uid, old); !is_new) {
        const RoleId role = captures_.payers.role_of(known->second.payer, old.space(), captures_.namespaces);
        const UserId user = captures_.payers.user_of(known->second.payer, old.space(), captures_.namespaces);
        join_recorded(known->second, old, options_.amend);
        if (known->second.payer.empty() && (role != old.rows.front().role || user != old.rows.front().user)) {
          count_pod(kept_payers_, old);
        }
      } else {
        only_recorded_.insert(uid);
      }
    }
    if (recorded.seen_until) {
      looks_.push_back({scope_of(recorded.tracks), *recorded.seen_until});
    }
  }

  void lose_missing_pods() {
    for (auto& [uid, track] : tracks_) {
      const auto misses_it = [&, &track = track](const FullLook& look) {
        return look.time > track.seen && look.scope.has(track.space());
      };
      if (!track.has_ended() && std::ranges::any_of(looks_, misses_it)) {
        track.lose();
        only_recorded_.erase(uid);
        lost_.insert(uid);
      }
    }
  }

  void deliver(const MeterNews& news, const JobSink& sink) {
    std::vector<PodTrack*> ordered;
    std::ranges::for_each(tracks_, [&](const auto& entry) { note_run(entry.second, cluster_.claims()); });
    for (auto& [uid, track] : tracks_) {
      if (!only_recorded_.contains(uid) || news.bears_on(uid, track.rows.front().agent)) {
        ordered.push_back(&track);
      }
    }
    std::ranges::sort(ordered, {}, [](const PodTrack* track) {
      return std::tie(track->rows.front().submit, track->rows.front().job);
    });
    Note lost = lost_pods_note();
    Note untyped = untyped_gpus_note();
    for (PodTrack* track : ordered) {
      const std::vector<ObservedJob> before = track->journaled.empty() ? track->rows : track->journaled;
      complete_rows(*track, captures_.payers, captures_.namespaces, cluster_);
      const std::vector<ObservedJob> rows = metered_rows(*track, cluster_);
      const ObservedJob& first = rows.front();
      const bool is_in_files = !only_recorded_.contains(first.job);
      if (is_in_files && first.start && !first.resources[Kind::gpus()].is_zero() && first.details.other.empty()) {
        count_pod(untyped, *track);
      }
      if (lost_.contains(first.job)) {
        count_pod(lost, *track);
      }
      if (is_in_files) {
        findings_.span.extend_to(Period{first.submit, rows.back().end.value_or(first.submit)});
      }
      if (is_in_files || rows != before) {
        std::ranges::for_each(rows, sink);
        std::ranges::for_each(withdrawn_rows(rows, *track), sink);
      }
    }
    add_notes(findings_.notes, {lost, untyped, kept_payers_});
  }

  // Pods reach back before a watch began, but those that had been deleted by then are missing.
  void add_gaps(const RecordedPods& recorded, const ObservedHistory& history) {
    if (watched_.empty()) {
      return;
    }
    std::vector<Period> gaps{findings_.span};
    if (recorded.seen_until) {
      gaps.front().extend_to(*recorded.seen_until);
    }
    const Period whole = gaps.front();
    watched_.insert(watched_.end(), recorded.watched.begin(), recorded.watched.end());
    for (const Period& period : watched_) {
      gaps = without(gaps, period);
    }
    const auto known = history.gaps();
    for (const Period& gap : gaps) {
      const bool was_known =
          std::ranges::any_of(known, [&](const auto& old) { return !old.first.clipped_to(gap).empty(); });
      if (was_known || gap.length() > unnoticed_lead || (gap.from != whole.from && gap.to != whole.to)) {
        findings_.gaps.push_back({gap.from, Gap{gap.to, "no watch of pods covers it"}});
      }
    }
  }

  Captures& captures_;
  const ImportOptions& options_;
  Findings& findings_;
  ClusterRecord cluster_;
  PodTracks tracks_;
  std::set<JobId> only_recorded_;  // of which there is no news
  std::vector<FullLook> looks_;
  std::vector<Period> watched_;
  std::set<JobId> lost_;
  Note kept_payers_ = counted_note("kept_payers",
                                   "Pods that keep the role and user that the ledger had, though this import names "
                                   "others; --amend changes them: {count}.");
};

}  // namespace

void Captures::settle(const ObservedHistory& history, const std::vector<TimedEvent>& config_changes,
                      const ImportOptions& options, Findings& findings, const JobSink& sink) {
  if (rule != PayerRule::in(config_changes)) {
    findings.config_changes.push_back({Instant(), rule.as_change()});
  }
  Settlement(*this, config_changes, options, findings).run(history, sink);
  settle_kueue(history, config_changes, options, findings);
}

}  // namespace fairledger::kubernetes
