#include "daemon/service/live_allocator.h"

#include <spdlog/spdlog.h>

#include <future>

#include "ledger/import/settings/settings.h"

namespace fairledger::service {
namespace {

using Steady = std::chrono::steady_clock;

constexpr Duration longest_pause = std::chrono::seconds(1);  // since the wall clock may step meanwhile

bool is_policy_change(const Event& event) { return std::holds_alternative<PolicyChanged>(event); }

// Puts each change of Slurm's settings in its one spelling, with what follows from it.
void resolve_policy_changes(std::vector<Event>& events, const Policy& in_force) {
  PolicyDocument policy = in_force.document;
  for (Event& event : events) {
    if (auto* const changed = std::get_if<PolicyChanged>(&event)) {
      changed->patch =
          modelled_patch(policy, in_force.kubernetes_cluster ? with_resolved_resources(changed->patch, NameResolver())
                                                             : changed->patch);
      policy = policy.patched(changed->patch);
    }
  }
}

absl::Status prepare(std::vector<Event>& events, const Allocator& allocator, const LiveAllocator::Options& options) {
  try {
    if (std::ranges::any_of(events, is_policy_change)) {
      resolve_policy_changes(events, allocator.policy());
    }
    if (options.check_for_driver) {
      options.check_for_driver(events, allocator);
    }
    return absl::OkStatus();
  } catch (const Error& error) {
    return to_status(error);
  }
}

}  // namespace

LiveAllocator::LiveAllocator(JournalingAllocator journal, Clock clock, Metrics& metrics, Options options,
                             std::function<void(const absl::Status&)> on_failure)
    : journal_(std::move(journal)),
      clock_(clock),
      metrics_(metrics),
      on_failure_(std::move(on_failure)),
      options_(std::move(options)),
      changed_at_(clock_.now()),
      thread_([this] {
        run();
        has_ended_ = true;
      }) {}

LiveAllocator::~LiveAllocator() {
  static_cast<void>(stop());
  thread_.join();
}

void LiveAllocator::submit(CallerPointer caller, JournalingAllocator::Batch batch, Reply reply) {
  for (Event& event : batch.events) {
    if (auto* const changed = std::get_if<PolicyChanged>(&event)) {
      changed->actor = caller->name;
    }
  }
  enqueue({std::move(caller), std::move(batch), std::move(reply)});
}

void LiveAllocator::record(BillingEntry entry, Reply reply) {
  enqueue({.reply = std::move(reply), .entry = std::make_unique<BillingEntry>(std::move(entry))});
}

void LiveAllocator::tick(Reply reply) { enqueue({.reply = std::move(reply), .is_tick = true}); }

absl::Status LiveAllocator::with_journal(const Work& work) {
  const auto done = std::make_shared<std::promise<absl::Status>>();
  enqueue(
      {.reply = [done](const absl::StatusOr<Receipt>& result) { done->set_value(result.status()); }, .work = &work});
  return done->get_future().get();
}

void LiveAllocator::set_driver_down(bool is_down) {
  const std::lock_guard lock(mutex_);
  is_driver_down_ = is_down;
  if (is_down) {
    unrecorded_downtime_from_ = std::min(unrecorded_downtime_from_, Clock(Instant()).now());
  }
}

// It comes before any other record, since a downtime cannot begin earlier than the last of them.
void LiveAllocator::record_drivers_downtime(Instant now) {
  std::unique_lock lock(mutex_);
  const Instant from = std::exchange(unrecorded_downtime_from_, is_driver_down_ ? now : never);
  lock.unlock();
  const Allocator& allocator = journal_.allocator();
  if (const Period down{std::max({from, journal_.last_time(), allocator.now()}), now};
      !down.empty() && allocator.has_work()) {
    throw_unless_ok(journal_.record_downtime(down));
  }
}

void LiveAllocator::enqueue(Submission submission) {
  std::unique_lock lock(mutex_);
  if (!is_stopping_ && (submissions_.size() < max_waiting_batches || submission.work != nullptr)) {
    submissions_.push_back(std::move(submission));
    lock.unlock();
    wake_.notify_one();
    return;
  }
  const absl::Status refusal =
      is_stopping_ ? absl::UnavailableError("the daemon is stopping")
                   : absl::ResourceExhaustedError(fmt::format("{} batches are waiting already", max_waiting_batches));
  lock.unlock();
  submission.reply(refusal);
}

void LiveAllocator::inspect(Inspection inspection) {
  const std::lock_guard lock(mutex_);
  inspections_.push_back(std::move(inspection));
  wake_.notify_one();
}

std::shared_ptr<void> LiveAllocator::subscribe(const Caller& caller, const FrameworkId& framework,
                                               Subscribers::Listener listener) {
  auto held = subscribers_.subscriber(caller.name, std::move(listener));
  inspect([this, framework, weak = std::weak_ptr(held)](const Allocator& allocator, const LedgerHead& head) {
    if (const auto alive = weak.lock()) {
      subscribers_.add(framework, alive, allocator, head);
    }
  });
  return held;
}

std::vector<Preemption> LiveAllocator::preemptions_of(const FrameworkId& framework) const {
  const auto found = preemptions_.find(framework);
  std::vector<Preemption> gone;
  if (found != preemptions_.end()) {
    const auto is_still_gone = [&](const Preemption& each) { return journal_.allocator().owner_of(each.job).empty(); };
    std::ranges::copy_if(found->second, std::back_inserter(gone), is_still_gone);
  }
  return gone;
}

bool LiveAllocator::is_stuck() const {
  return !has_ended_ && Steady::now() - awake_at_.load() > options_.stuck_after + longest_pause;
}

bool LiveAllocator::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wake_.notify_one();
  while (!has_ended_ && !is_stuck()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return has_ended_;
}

void LiveAllocator::run() {
  std::vector<Submission> submissions;
  try {
    for (bool is_last_turn = false; !is_last_turn;) {
      awake_at_ = Steady::now();
      const Instant now = clock_.now();
      const Duration pause = std::min(next_cycle(), now + longest_pause) - now;
      std::unique_lock lock(mutex_);
      wake_.wait_for(lock, pause, [&] { return is_stopping_ || !submissions_.empty() || !inspections_.empty(); });
      submissions.swap(submissions_);
      const std::vector<Inspection> inspections = std::exchange(inspections_, {});
      is_last_turn = is_stopping_;
      lock.unlock();

      apply_and_sync(submissions);
      if (!is_last_turn) {
        cycle_if_due();
      }
      tick_if_older_than(is_last_turn ? Duration() : options_.tick_every - longest_pause);
      throw_unless_ok(journal_.sync());
      for (const Inspection& inspection : inspections) {
        inspection(journal_.allocator(), journal_.head());
      }
    }
  } catch (const std::exception& error) {
    fail(to_status(error), submissions);
  }
}

void LiveAllocator::tick_if_older_than(Duration age) {
  if (const Instant now = clock_.now(); journal_.allocator().has_work() && now - journal_.last_time() > age) {
    record_drivers_downtime(now);
    throw_unless_ok(journal_.tick(now));
  }
}

void LiveAllocator::apply(Submission& submission) {
  if (submission.work != nullptr) {
    (*submission.work)(journal_, clock_.now());
  }
  if (submission.is_tick || submission.work != nullptr) {
    submission.result = Receipt();
    return;
  }
  if (submission.entry) {
    const absl::Status recorded = journal_.record(*submission.entry);
    throw_unless_ok(absl::IsInvalidArgument(recorded) ? absl::OkStatus() : recorded);
    submission.result = recorded.ok() ? absl::StatusOr<Receipt>(Receipt{journal_.head().size}) : recorded;
    return;
  }
  JournalingAllocator::Batch& batch = submission.batch;
  if (const absl::Status allowed = submission.caller->authorize(batch, journal_.allocator());
      !allowed.ok() && !(batch.retry && journal_.receipts().has(*batch.retry))) {  // ids may have changed hands since
    submission.result = allowed;
    return;
  }
  if (!(batch.retry && journal_.receipts().has(*batch.retry))) {
    if (const absl::Status prepared = prepare(batch.events, journal_.allocator(), options_); !prepared.ok()) {
      submission.result = prepared;
      return;
    }
  }
  const Instant now = clock_.now();
  const absl::StatusOr<JournalingAllocator::Applied> applied = journal_.apply_all(now, batch);
  if (absl::IsInvalidArgument(applied.status())) {
    submission.result = applied.status();
    return;
  }
  throw_unless_ok(applied.status());
  submission.result = applied->receipt;
  if (applied->is_repeat) {
    return;
  }
  changed_at_ = std::min(changed_at_, now);
  metrics_.count_events(batch.events.size());
  add_news(applied->rescinded);
  if (std::ranges::any_of(batch.events, is_policy_change)) {
    spdlog::info("{} changed the policy", quote(submission.caller->name));
    std::ranges::for_each(journal_.allocator().warnings(), [](const std::string& text) { spdlog::warn("{}", text); });
  }
}

void LiveAllocator::apply_and_sync(std::vector<Submission>& submissions) {
  if (submissions.empty()) {
    return;
  }
  record_drivers_downtime(clock_.now());
  std::ranges::for_each(submissions, [&](Submission& submission) { apply(submission); });
  if (std::ranges::any_of(submissions, &Submission::is_tick)) {
    tick_if_older_than({});
  }
  const Steady::time_point start = Steady::now();
  throw_unless_ok(journal_.sync());
  metrics_.count_sync(Steady::now() - start);
  for (Submission& submission : std::exchange(submissions, {})) {
    if (!submission.result.ok()) {
      metrics_.count_refusal();
    }
    submission.batch = {};  // before its sender is given its room back
    submission.reply(std::move(submission.result));
  }
  subscribers_.publish(journal_.head());
}

// The first multiple of the interval at which a cycle could decide anything.
Instant LiveAllocator::next_cycle() const {
  const Allocator& allocator = journal_.allocator();
  const Instant due = std::min(allocator.may_offer() ? changed_at_ : never, allocator.next_deadline());
  return due == never || options_.check_for_driver
             ? never
             : allocator.policy().offers.first_cycle_from(std::max(due, last_cycle_ + Duration(1)));
}

void LiveAllocator::cycle_if_due() {
  const Instant now = clock_.now();
  if (next_cycle() > now) {
    changed_at_ = journal_.allocator().may_offer() ? changed_at_ : never;
    return;
  }
  const Steady::time_point start = Steady::now();
  last_cycle_ = now;
  Cycle cycle = value_or_throw(journal_.cycle(now, journal_.allocator().usual_limit()));
  metrics_.count_cycle(Steady::now() - start, cycle.offers.size());
  changed_at_ = cycle.offers.empty() ? never : now;  // a limit may have left some for the next
  add_news(cycle.timeouts.rescinded);
  for (const Preemption& preemption : cycle.timeouts.preempted) {
    constexpr std::size_t most_remembered = 1000;
    subscribers_.news_for(preemption.framework).preempted.push_back(preemption);
    std::deque<Preemption>& latest = preemptions_[preemption.framework];
    latest.push_back(preemption);
    if (latest.size() > most_remembered) {
      latest.pop_front();
    }
  }
  for (const Offer& offer : cycle.offers) {
    for (const FrameworkId& framework : offer.frameworks) {
      if (subscribers_.has(framework)) {
        subscribers_.news_for(framework).offers.push_back({offer, now, /*kept=*/false, cycle.number});
      }
    }
  }
  subscribers_.publish(journal_.head());
}

void LiveAllocator::add_news(const std::vector<Rescission>& rescinded) {
  metrics_.count_rescissions(rescinded.size());
  for (const Rescission& rescission : rescinded) {
    subscribers_.news_for(rescission.framework).rescinded.push_back(rescission);
  }
}

void LiveAllocator::fail(const absl::Status& status, std::vector<Submission>& unanswered) {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    std::ranges::move(std::exchange(submissions_, {}), std::back_inserter(unanswered));
  }
  for (const Submission& submission : unanswered) {
    submission.reply(
        absl::UnavailableError("the ledger could not be written, so these events may or may not be in it"));
  }
  on_failure_(status);
}

}  // namespace fairledger::service
