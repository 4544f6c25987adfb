#pragma once

#include <list>
#include <queue>

#include "ledger/history/cluster_config.h"
#include "replay/waits/reasons.h"

namespace fairledger::audit {

// Sees a record as it is played.
class QueueObserver {
 public:
  virtual ~QueueObserver() = default;

  // At the start of each stretch. The stretch ends no later than the answers that it gets here hold.
  virtual void review(Reasons& /*reasons*/) {}
  // Nothing changes in the stretch.
  virtual void pass(const Period& /*stretch*/) {}
  // After a wait has joined or left its class.
  virtual void note_wait(const WaitingClass& /*jobs*/, WaitId /*id*/, const Wait& /*wait*/, int /*sign*/) {}
  // After a run has started, or before it ends.
  virtual void note_run(const RecordedRun& /*run*/, int /*sign*/) {}
  // After the policy, the nodes or their outages have changed.
  virtual void note_config_change() {}
  // If any observer does, jobs that start together start in the site's order, and each is in the queue before that.
  virtual bool watches_starts() const { return false; }
  virtual void note_start(const WaitingClass& /*jobs*/, WaitId /*id*/, RecordedRun& /*about_to_start*/) {}
  virtual void finish() {}
};

// Plays a record once past its observers, with the queue and the site as they were at each moment. It holds only the
// jobs that wait or run.
class RecordedQueue {
 public:
  // The record must outlive it. The period lies within the record's.
  RecordedQueue(const QueueRecord& record, const Period& period)
      : record_(record), period_(period), now_(period.from), site_(record) {}

  void add_observer(QueueObserver& observer) { observers_.push_back(&observer); }
  void play(const Progress& progress = {});

  const QueueRecord& record() const { return record_; }
  const Period& period() const { return period_; }
  Instant now() const { return now_; }
  Reasons& reasons();
  RecordedSite& site() { return site_; }
  const Policy& policy() const { return policy_; }
  const WaitingClasses& waiting() const { return by_age_; }

  // Down, drained or reserved now.
  const NodeSet& out() const { return out_; }
  // Whether any node is out, or will be reserved.
  bool has_outages() const { return !out_.empty() || !site_.reservations().empty(); }

 private:
  // A wait, and the run after it, until both are over.
  struct Living {
    Wait wait;
    WaitId id{};
    WaitingClass* jobs = nullptr;  // while it is in the queue
    std::optional<RecordedRun> run;
  };

  enum class Step : std::uint8_t { ends, is_withdrawn, arrives, starts };
  struct Change {
    friend bool operator<(const Change& a, const Change& b) { return b.order < a.order; }

    std::tuple<Instant, Step, Instant, std::uint64_t> order;  // its time and step; the wait's start and number
    std::list<Living>::iterator living;
  };

  using Key = std::tuple<site::ClassKey, Resources, Name, bool>;

  using Likeness = std::tuple<const JobSpec*, TaskCount, bool>;
  struct Keys {
    const Key* key;
    absl::InlinedVector<Likeness, 1> likenesses;
  };

  void admit(const Wait& wait);
  void take_changes();
  Instant next_config_change() const;
  void reconfigure();
  void add_waiting_again();
  void add_past_use();
  void evaluate(WaitingClass& jobs);
  WaitingClass& class_for(const Wait& wait, WaitId id);
  void enqueue(Living& living);
  void forget(const WaitingClass& jobs);
  void dequeue(Living& living);
  void start_all(std::vector<Living*>& starting);

  const QueueRecord& record_;
  Period period_;
  std::vector<QueueObserver*> observers_;
  bool are_starts_watched_ = false;
  Instant now_;
  JobIndex next_job_ = 0;
  std::size_t next_event_ = 0;
  std::size_t next_sighting_ = 0;
  Instant next_reservation_edge_ = Instant::min();
  ClusterConfig config_;
  Policy policy_;
  RecordedSite site_;
  NodeSet out_;

  std::list<Living> living_;
  std::priority_queue<Change> changes_;
  std::uint64_t waits_admitted_ = 0;
  std::uint64_t waits_begun_ = 0;
  absl::node_hash_map<Key, WaitingClass> classes_;
  absl::flat_hash_map<Likeness, WaitingClass*> classes_of_like_;  // which spares most jobs the making of a key
  absl::flat_hash_map<const WaitingClass*, Keys> keys_;
  WaitingClasses by_age_;
  Reasons reasons_{site_, record_, policy_, by_age_};
};

}  // namespace fairledger::audit
