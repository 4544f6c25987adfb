#pragma once

#include <list>
#include <queue>

#include "ledger/history/cluster_config.h"
#include "replay/waits/recorded_site.h"

namespace fairledger::audit {

// Waits are numbered as they begin, so a lower one is older.
enum class WaitId : std::uint64_t {};

// Waiting jobs that differ only in their age.
struct WaitingClass {
  struct InPartition : site::JobClass {
    NodeSet large_nodes;                // of their nodes, those that are large enough
    bool has_unmodelled_limit = false;  // sacct's Reason names one that the rules lack
  };

  // The first, if they do not name it.
  const InPartition& in(const Name& name) const {
    const auto* const found = std::ranges::find(partitions, name, &InPartition::partition);
    return found == partitions.end() ? partitions.front() : *found;
  }
  const Wait& oldest() const { return waits.begin()->second; }
  bool can_ever_start() const {
    return std::ranges::any_of(partitions,
                               [](const InPartition& each) { return !each.refusal && !each.has_unmodelled_limit; });
  }

  const JobSpec* spec = nullptr;  // of one of them
  Resources asked;                // by all tasks that wait, of each
  bool are_whole_jobs = true;
  Name partition;  // as they name it, or else the default one
  Name where;      // the same, or the key of their constraints
  absl::InlinedVector<InPartition, 1> partitions;
  NodeSet nodes;  // that are large enough, in any of those
  std::map<WaitId, Wait> waits;
};

// Sees a record as it is played.
class QueueObserver {
 public:
  virtual ~QueueObserver() = default;

  // Nothing changes in the stretch. It returns how far it has dealt with that, and is called again for the rest.
  virtual Instant pass(const Period& stretch) { return stretch.to; }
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
  // The record must outlive it.
  explicit RecordedQueue(const QueueRecord& record) : record_(record), now_(record.period.from), site_(record) {}

  void add_observer(QueueObserver& observer) { observers_.push_back(&observer); }
  // From the start of the record's period.
  void play(Instant end, const Progress& progress = {});

  const QueueRecord& record() const { return record_; }
  Instant now() const { return now_; }
  RecordedSite& site() { return site_; }
  const Policy& policy() const { return policy_; }
  // By their oldest waits.
  const std::map<WaitId, const WaitingClass*>& waiting() const { return by_age_; }
  site::Rank rank_of(const site::JobClass& jobs, WaitId id, const Wait& wait);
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

  void admit(const Wait& wait);
  void take_changes();
  Instant next_config_change() const;
  void reconfigure();
  void add_waiting_again();
  void evaluate(WaitingClass& jobs);
  void enqueue(Living& living);
  void dequeue(Living& living);
  void start_all(std::vector<Living*>& starting);

  const QueueRecord& record_;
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
  absl::flat_hash_map<const WaitingClass*, const Key*> keys_;
  std::map<WaitId, const WaitingClass*> by_age_;
};

}  // namespace fairledger::audit
