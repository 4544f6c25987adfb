#include "daemon/follow/kubernetes/follower.h"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "daemon/follow/kubernetes/kueue_follower.h"
#include "ledger/import/kubernetes/pod_rows.h"

namespace fairledger::kubernetes {
namespace {

class Follower : public follow::LiveSource, Mirror::Listener {
 public:
  Follower(const Options& options, service::Metrics& metrics, service::SaveRequests& saves)
      : options_(options),
        saves_(saves),
        api_(options.access),
        mirror_(api_, options,
                {Collection::namespaces, Collection::slices, Collection::nodes, Collection::quotas,
                 Collection::device_claims, Collection::cohorts, Collection::flavors, Collection::priority_classes,
                 Collection::cluster_queues, Collection::local_queues, Collection::workloads, Collection::pods},
                *this, metrics) {}

  InputFormat format() const override { return InputFormat::kubernetes; }
  std::string address() const override { return api_.address(); }
  Duration longest_backoff() const override { return std::chrono::seconds(5); }

  void follow(follow::Recorder& recorder, const std::stop_token& stop) override {
    const absl::Cleanup hang_up = [this] {
      mirror_.disconnect();
      answer(saves_.take(/*stays_open=*/false));
    };
    recorder_ = &recorder;
    api_.heed(stop);
    if (!cluster_) {
      const Journal journal = Journal::read(recorder.ledger());
      const ObservedHistory history(journal);
      mirror_.expect_cluster(history.cluster());
      has_worked_ = !mirror_.identity().empty();
      const std::vector<TimedEvent> config_changes = history.config_changes();
      const PayerRule remembered = PayerRule::in(config_changes);
      const PayerRule rule = remembered.with(options_.role_from, options_.user_from);
      mirror_.use(payers_ = Payers(rule));
      new_rule_ = rule == remembered ? std::nullopt : std::optional(rule);
      cluster_.emplace(config_changes);
      kueue_.emplace(history, config_changes);
    }
    try {
      mirror_.connect();
      watch(stop);
    } catch (const Error& error) {
      // A server that is starting refuses everyone for a moment, so only a setup that has never worked is given up.
      if (error.kind() == Error::Kind::bad_input && !has_worked_) {
        throw follow::Fatal(error.what());
      }
      throw;
    }
  }

  bool flush() override {
    if (!has_listed_pods_) {
      return false;
    }
    Findings& findings = recorder_->findings();
    findings.pods = PodSource::watch;
    findings.cluster = mirror_.identity();
    std::ranges::move(cluster_->take_changes(), std::back_inserter(findings.config_changes));
    if (const std::optional<PayerRule> rule = std::exchange(new_rule_, std::nullopt)) {
      findings.config_changes.push_back({Instant(), rule->as_change()});
    }
    kueue_->flush(payers_, namespaces_, findings);
    mark_pods_to_meter_again();
    std::erase_if(unsaved_, [&](const auto& entry) { return hand_over(entry.first, entry.second); });
    if (unsaved_.empty()) {
      std::ranges::for_each(std::exchange(gone_namespaces_, {}),
                            [&](const NamespaceId& space) { namespaces_.erase(space); });
    }
    return true;
  }

 private:
  struct Unsaved {
    bool has_changed = false;
    bool is_gone = false;
  };

  static void answer(const std::vector<service::SaveRequests::Done>& requests) {
    std::ranges::for_each(requests, [](const auto& done) { done(); });
  }

  void watch(const std::stop_token& stop) {
    for (bool was_current = false; !stop.stop_requested();) {
      api_.poll(std::chrono::milliseconds(50));
      mirror_.step();
      const std::vector<service::SaveRequests::Done> requests = saves_.take(/*stays_open=*/mirror_.is_current());
      const absl::Cleanup answer_them = [&] { answer(requests); };
      if (mirror_.is_current() && !was_current) {
        spdlog::info("Kubernetes: watching {}", address());
        recorder_->has_recovered();
        has_worked_ = true;
      }
      was_current = mirror_.is_current();
      if (was_current) {
        recorder_->heard_until(clock_.now());
        recorder_->note_current();
      }
      if (was_current && !requests.empty()) {
        recorder_->try_save();
      } else if (has_worked_) {
        recorder_->save_if_due();
      }
    }
  }

  void begin_list(Collection collection) override {
    if (collection == Collection::pods) {
      recorder_->save();
      has_listed_pods_ = false;
    } else if (collection == Collection::nodes) {
      listed_nodes_.clear();
    } else if (collection == Collection::quotas) {
      listed_quotas_.clear();
    }
  }

  void take(Message& message, const Moment& moment) override {
    kueue_->take(message, moment);
    if (const auto* const pod = std::get_if<Pod>(&message.object)) {
      take_pod(*pod, moment);
    } else if (const auto* const node = std::get_if<Node>(&message.object)) {
      cluster_->see(*node, moment);
      if (moment.is_listed) {
        listed_nodes_.insert(node->name);
      }
    } else if (const auto* const quota = std::get_if<Quota>(&message.object); quota != nullptr && moment.is_listed) {
      listed_quotas_.emplace_back(*quota, moment);
    } else if (quota != nullptr) {
      cluster_->see(*quota, moment);
      cluster_->settle_limits(payers_, namespaces_);
    } else if (const auto* const slice = std::get_if<DeviceSlice>(&message.object)) {
      cluster_->see(*slice, moment);
    } else if (const auto* const claim = std::get_if<DeviceClaim>(&message.object)) {
      cluster_->see(*claim);
    } else if (const auto* const space = std::get_if<Namespace>(&message.object)) {
      namespaces_[space->name] = *space;
      if (moment.is_deleted) {
        gone_namespaces_.insert(space->name);
      } else {
        gone_namespaces_.erase(space->name);
      }
    }
  }

  void skip() override {
    recorder_->findings().note(general_note(
        "unread_objects", "Some objects could not be read, and are missing. The daemon's log names them."));
  }

  void take_pod(const Pod& pod, const Moment& moment) {
    if (const auto known = tracks_.find(pod.uid); known == tracks_.end()) {
      tracks_.emplace(pod.uid, PodTrack::first_seen(pod, moment));
      unsaved_[pod.uid].has_changed = true;
    } else if (known->second.see(pod, moment)) {
      unsaved_[pod.uid].has_changed = true;
    }
    if (moment.is_deleted) {
      unsaved_[pod.uid].is_gone = true;
    }
  }

  void mark_pods_to_meter_again() {
    std::ranges::for_each(unsaved_, [&](const auto& entry) { note_run(tracks_.at(entry.first), cluster_->claims()); });
    const MeterNews news = cluster_->take_news();
    for (const JobId& uid : news.pods) {
      if (tracks_.contains(uid)) {
        unsaved_[uid].has_changed = true;
      }
    }
    for (auto each = tracks_.begin(); !news.nodes.empty() && each != tracks_.end(); ++each) {
      if (news.nodes.contains(each->second.rows.front().agent)) {
        unsaved_[each->first].has_changed = true;
      }
    }
  }

  void end_list(Collection collection, const Period& unseen) override {
    kueue_->end_list(collection, unseen, recorder_->ledger());
    if (collection == Collection::nodes) {
      cluster_->keep_only(std::exchange(listed_nodes_, {}), unseen.to);
    } else if (collection == Collection::slices) {
      cluster_->keep_slices_since(unseen.to);
    } else if (collection == Collection::quotas) {
      cluster_->forget_quotas({}, unseen.to);
      std::ranges::for_each(listed_quotas_, [&](const auto& seen) { cluster_->see(seen.first, seen.second); });
      cluster_->settle_limits(payers_, namespaces_);
    } else if (collection == Collection::pods) {
      const bool is_first = unseen.from == Instant();
      const std::optional<Instant> seen_until = is_first ? join_ledger(unseen.to) : unseen.from;
      lose_unlisted_pods({seen_until.value_or(unseen.to), unseen.to});
      recorder_->explain_gap("the API server no longer had the changes of that time");
      recorder_->resume(seen_until, unseen.to);
      has_listed_pods_ = true;
    }
  }

  // Returns where the gap before `now` begins, if there is one.
  std::optional<Instant> join_ledger(Instant now) {
    const Journal journal = Journal::read(recorder_->ledger());
    RecordedPods recorded(ObservedHistory(journal), tracks_);
    Instant oldest = now;
    for (const auto& [uid, track] : tracks_) {
      oldest = std::min(oldest, track.rows.front().submit);
    }
    while (!recorded.tracks.empty()) {
      auto old = recorded.tracks.extract(recorded.tracks.begin());
      if (const auto listed = tracks_.find(old.key()); listed == tracks_.end()) {
        tracks_.insert(std::move(old));
      } else {
        const Instant seen = listed->second.seen;
        join_recorded(listed->second, old.mapped(), /*amends=*/false);
        listed->second.seen = seen;
        if (old.mapped().journaled.empty() && metered_rows(listed->second, *cluster_) == old.mapped().rows) {
          unsaved_.erase(old.key());
        }
      }
    }
    return recorded.seen_until || now - oldest <= unnoticed_lead ? recorded.seen_until : oldest;
  }

  void lose_unlisted_pods(const Period& unseen) {
    Note lost = lost_pods_note();
    for (auto& [uid, track] : tracks_) {
      if (track.seen >= unseen.to) {
        continue;
      }
      unsaved_[uid].is_gone = true;
      if (!track.has_ended()) {
        track.seen = std::max(track.seen, unseen.from);
        track.lose();
        unsaved_[uid].has_changed = true;
        count_pod(lost, track);
      }
    }
    recorder_->findings().count(lost);
  }

  // Returns false if it has to wait, since the watch of namespaces may be a little behind.
  bool hand_over(const JobId& uid, const Unsaved& unsaved) {
    constexpr Duration patience = std::chrono::seconds(10);
    PodTrack& track = tracks_.at(uid);
    if (!track.payer.empty() && payers_.needs_namespaces() && !namespaces_.contains(track.space()) &&
        clock_.now() - track.seen < patience) {
      return false;
    }
    if (unsaved.has_changed) {
      complete_rows(track, payers_, namespaces_, *cluster_);
      std::vector<ObservedJob> rows = metered_rows(track, *cluster_);
      for (const ObservedJob& row : rows) {
        if (std::ranges::count(track.journaled, row) == 0) {
          recorder_->add(row);
        }
      }
      std::ranges::for_each(withdrawn_rows(rows, track), [&](const ObservedJob& row) { recorder_->add(row); });
      // A first row is never withdrawn, so most pods need no copy.
      track.journaled = rows.size() > 1 ? std::move(rows) : std::vector<ObservedJob>();
    }
    if (unsaved.is_gone) {
      cluster_->claims().forget(uid);
      tracks_.erase(uid);
    }
    return true;
  }

  Options options_;
  Payers payers_;
  std::optional<PayerRule> new_rule_;  // that the ledger does not have yet
  service::SaveRequests& saves_;
  Api api_;
  Mirror mirror_;
  service::Clock clock_{Instant()};
  follow::Recorder* recorder_ = nullptr;
  bool has_worked_ = false;
  bool has_listed_pods_ = false;

  std::optional<ClusterRecord> cluster_;
  std::optional<KueueFollower> kueue_;
  Namespaces namespaces_;
  std::set<NamespaceId> gone_namespaces_;
  std::set<AgentId> listed_nodes_;
  std::vector<std::pair<Quota, Moment>> listed_quotas_;
  PodTracks tracks_;
  std::map<JobId, Unsaved> unsaved_;
};

}  // namespace

std::unique_ptr<follow::LiveSource> live_source(const Options& options, service::Metrics& metrics,
                                                service::SaveRequests& saves) {
  return std::make_unique<Follower>(options, metrics, saves);
}

}  // namespace fairledger::kubernetes
