#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "daemon/service/caller.h"
#include "daemon/service/clock.h"
#include "daemon/service/metrics.h"

namespace fairledger::service {

// The journaling allocator on a thread of its own, with a real clock. It takes all waiting batches, syncs them at
// once, and runs a cycle at each multiple of the interval if something has changed. Nothing leaves it unsynced.
//
// Any thread may call it. Callbacks run on its thread, so they must be quick.
class LiveAllocator {
 public:
  static constexpr std::size_t max_waiting_batches = 10'000;

  struct News {
    LedgerHead ledger;
    std::vector<AllocatorState::OpenOffer> offers;
    std::vector<Rescission> rescinded;
    std::vector<Preemption> preempted;
    bool is_complete = false;  // these are all of its open offers
  };
  using Listener = std::function<void(News)>;
  using Reply = std::function<void(absl::StatusOr<Receipt>)>;
  using Inspection = std::function<void(const Allocator&, const LedgerHead&)>;

  // `on_failure` is called once a write has failed. From then on every batch is refused.
  LiveAllocator(JournalingAllocator journal, Clock clock, Metrics& metrics,
                std::function<void(const absl::Status&)> on_failure);
  ~LiveAllocator() { stop(); }

  // A change of policy is journaled under the caller's name.
  void submit(CallerPointer caller, JournalingAllocator::Batch batch, Reply reply);
  void record(BillingEntry entry, Reply reply);
  // Never runs if the allocator has stopped.
  void inspect(Inspection inspection);
  // The listener hears of the framework's open offers, and then of each change, for as long as the result is held.
  [[nodiscard]] std::shared_ptr<Listener> subscribe(const FrameworkId& framework, Listener listener);
  // The framework's latest ones whose jobs have not been submitted again. Only an inspection or a listener may call it.
  std::vector<Preemption> preemptions_of(const FrameworkId& framework) const;
  // Finishes the batches that wait.
  void stop();

 private:
  struct Submission {
    CallerPointer caller;
    JournalingAllocator::Batch batch;
    Reply reply;
    absl::StatusOr<Receipt> result = absl::UnknownError("not yet applied");
    std::unique_ptr<BillingEntry> entry;  // in place of a batch
  };

  void enqueue(Submission submission);
  void run();
  void apply(Submission& submission);
  void apply_and_sync(std::vector<Submission>& submissions);
  void cycle_if_due();
  Instant next_cycle() const;
  void add_news(const std::vector<Rescission>& rescinded);
  void publish_news();
  void fail(const absl::Status& status, std::vector<Submission>& unanswered);

  // Only for the thread.
  JournalingAllocator journal_;
  Clock clock_;
  Metrics& metrics_;
  std::function<void(const absl::Status&)> on_failure_;
  std::map<FrameworkId, std::vector<std::weak_ptr<Listener>>> listeners_;
  std::map<FrameworkId, News> news_;
  Instant changed_at_;  // the first change since the last cycle
  Instant last_cycle_ = earliest_time;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Submission> submissions_;
  std::vector<Inspection> inspections_;
  bool is_stopping_ = false;

  std::map<FrameworkId, std::deque<Preemption>> preemptions_;
  std::thread thread_;
};

}  // namespace fairledger::service
