#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "daemon/service/caller.h"
#include "daemon/service/clock.h"
#include "daemon/service/metrics.h"
#include "daemon/service/subscribers.h"

namespace fairledger::service {

// The journaling allocator on a thread of its own, with a real clock. It takes all waiting batches, syncs them at
// once, and runs a cycle at each multiple of the interval if something has changed. Nothing leaves it unsynced.
//
// Any thread may call it. Callbacks run on its thread, so they must be quick.
class LiveAllocator {
 public:
  static constexpr std::size_t max_waiting_batches = 10'000;

  using Reply = std::function<void(absl::StatusOr<Receipt>)>;
  using Inspection = std::function<void(const Allocator&, const LedgerHead&)>;
  using Work = std::function<void(JournalingAllocator&, Instant now)>;

  struct Options {
    Duration stuck_after = std::chrono::seconds(30);
    Duration tick_every = std::chrono::minutes(1);  // while tasks run or wait
    // Set where one user of with_journal() runs the cycles and answers them. It refuses what others may not send.
    std::function<void(const std::vector<Event>&, const Allocator&)> check_for_driver;
  };

  // `on_failure` is called once a write has failed. From then on every batch is refused.
  LiveAllocator(JournalingAllocator journal, Clock clock, Metrics& metrics, Options options,
                std::function<void(const absl::Status&)> on_failure);
  ~LiveAllocator();

  // A change of policy is journaled under the caller's name.
  void submit(CallerPointer caller, JournalingAllocator::Batch batch, Reply reply);
  void record(BillingEntry entry, Reply reply);
  // Journals the time, if tasks run or wait.
  void tick(Reply reply);
  // Runs `work` on the allocator's thread, and returns once what it has journaled is on disk. If it throws, the
  // allocator fails.
  absl::Status with_journal(const Work& work);
  // While the driver cannot decide anything, the time is journaled as downtime, so that audits do not blame the policy.
  void set_driver_down(bool is_down);
  // Never runs if the allocator has stopped.
  void inspect(Inspection inspection);
  // The listener hears of the framework's open offers, and then of each change, for as long as the result is held.
  [[nodiscard]] std::shared_ptr<void> subscribe(const Caller& caller, const FrameworkId& framework,
                                                Subscribers::Listener listener);
  // The framework's latest ones whose jobs have not been submitted again. Only an inspection or a listener may call it.
  std::vector<Preemption> preemptions_of(const FrameworkId& framework) const;
  // Whether its thread has been at one piece of work for too long.
  bool is_stuck() const;
  // Finishes the batches that wait. False if it is stuck, and then it must not be destroyed.
  [[nodiscard]] bool stop();

 private:
  struct Submission {
    CallerPointer caller;
    JournalingAllocator::Batch batch;
    Reply reply;
    absl::StatusOr<Receipt> result = absl::UnknownError("not yet applied");
    // In place of a batch.
    std::unique_ptr<BillingEntry> entry;
    bool is_tick = false;
    const Work* work = nullptr;
  };

  void enqueue(Submission submission);
  void run();
  void apply(Submission& submission);
  void apply_and_sync(std::vector<Submission>& submissions);
  void tick_if_older_than(Duration age);
  void record_drivers_downtime(Instant now);
  void cycle_if_due();
  Instant next_cycle() const;
  void add_news(const std::vector<Rescission>& rescinded);
  void fail(const absl::Status& status, std::vector<Submission>& unanswered);

  // Only for the thread.
  JournalingAllocator journal_;
  Clock clock_;
  Metrics& metrics_;
  std::function<void(const absl::Status&)> on_failure_;
  Options options_;
  Subscribers subscribers_;
  Instant changed_at_;  // the first change since the last cycle
  Instant last_cycle_ = earliest_time;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Submission> submissions_;
  std::vector<Inspection> inspections_;
  bool is_stopping_ = false;
  bool is_driver_down_ = false;
  Instant unrecorded_downtime_from_ = never;
  std::atomic<Clock::Steady> awake_at_ = std::chrono::steady_clock::now();  // it wakes each second at least
  std::atomic<bool> has_ended_ = false;

  std::map<FrameworkId, std::deque<Preemption>> preemptions_;
  std::thread thread_;
};

}  // namespace fairledger::service
