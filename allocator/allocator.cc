#include "allocator/allocator.h"

#include "allocator/books/handlers.h"
#include "allocator/books/snapshot.h"
#include "allocator/offers/agent_offers.h"
#include "allocator/queue/direct_launch.h"
#include "allocator/queue/groups.h"
#include "allocator/queue/kueue/scheduler.h"
#include "allocator/queue/slurm/scheduler.h"
#include "allocator/queue/task/task_scheduler.h"
#include "allocator/queue/task_fit.h"
#include "allocator/queue/timeouts.h"
#include "allocator/resource_text.h"

namespace fairledger {
namespace {

using internal::Books;

void check_time(const Books& books, Instant time) {
  if (time < earliest_time || time > latest_time) {
    refuse("the time {} is outside the years 1900 to 9998", format_seconds(time.time_since_epoch()));
  }
  if (time < books.now) {
    refuse("time runs backwards, from {} to {}", format_seconds(books.now.time_since_epoch()),
           format_seconds(time.time_since_epoch()));
  }
}

std::unique_ptr<internal::Scheduler> scheduler_for(Books& books, const AllocatorState& saved) {
  if (books.policy.kueue != nullptr) {
    return kueue::make_scheduler(books, saved);
  }
  return books.policy.slurm == nullptr ? nullptr : slurm::make_scheduler(books, saved);
}

std::unique_ptr<Books> restored(const AllocatorState& state) {
  std::unique_ptr<Books> books = internal::books_from(state);
  books->scheduler = scheduler_for(*books, state);
  return books;
}

void adopt(Books& books, Policy policy) {
  const Policy before = books.adopt(std::move(policy));
  const auto keeps = [&](auto rules) { return before.*rules != nullptr && books.policy.*rules != nullptr; };
  if (keeps(&Policy::slurm) || keeps(&Policy::kueue)) {
    books.scheduler->note_policy_change();
  } else {
    books.scheduler = scheduler_for(books, {});
  }
}

// New levels make new recipients. Tasks and jobs carry over; offers, filters and grant counts were the old ones'.
void change_policy(std::unique_ptr<Books>& books, const PolicyChanged& event, Effects& effects) {
  Policy next = Policy::from(books->policy.document.patched(event.patch), books->policy.rules);
  if (next.levels == books->policy.levels) {
    adopt(*books, std::move(next));
    return;
  }
  while (!books->offers.empty()) {
    books->rescind(*books->offers.begin()->second, Rescission::Reason::levels_changed, effects);
  }
  if (books->scheduler != nullptr) {  // usage up to now is by the old rules
    books->scheduler->note_policy_change();
  }
  AllocatorState state = state_of(*books);
  state.policy = next.document;
  state.filters.clear();
  state.outbid.clear();
  state.grant_counts.clear();
  books = restored(state);
}

// Shuffles differ from cycle to cycle.
std::optional<std::uint64_t> shuffle_seed(const Books& books) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
  const OfferPolicy& policy = books.policy.offers;
  return policy.shuffle ? std::optional(policy.seed + golden_ratio * number(books.last_cycle)) : std::nullopt;
}

void begin_cycle(Books& books, Instant time) {
  check_time(books, time);
  books.now = books.last_cycle_time = time;
  books.last_cycle = CycleNumber(number(books.last_cycle) + 1);
  books.filters.expire(time);
  books.pods.begin_cycle();
}

void make_offers(Books& books, internal::Drafts& drafts) {
  if (!books.tree.anyone_wants_offers()) {
    return;
  }
  books.cluster.begin_cycle(shuffle_seed(books));
  if (books.policy.offers.chunk.mode == Chunk::Mode::task) {
    internal::schedule_tasks(books, drafts);
  } else {
    internal::offer_agents(books, drafts);
  }
}

}  // namespace

Allocator::Allocator(const AllocatorState& state) : books_(restored(state)) {}
Allocator::Allocator(Allocator&&) noexcept = default;
Allocator& Allocator::operator=(Allocator&&) noexcept = default;
Allocator::~Allocator() = default;

Effects Allocator::apply(Instant time, const Event& event) {
  check_time(*books_, time);
  const Instant before = std::exchange(books_->now, time);
  Effects effects;
  try {
    std::visit(Overloaded{[&](const PolicyChanged& change) { change_policy(books_, change, effects); },
                          [&](const auto& other) { internal::handle(*books_, other, effects); }},
               event);
  } catch (const Error&) {
    books_->now = before;
    throw;
  }
  return effects;
}

void Allocator::follow_rules(std::uint32_t version) {
  if (version != books_->policy.rules) {
    AllocatorState same = state();
    same.rules = version;
    books_ = restored(same);
  }
}

Cycle Allocator::cycle(Instant time, Trace* trace, CycleLimit limit) {
  Books& books = *books_;
  begin_cycle(books, time);
  Cycle cycle{.number = books.last_cycle};
  internal::take_back_overdue_offers(books, cycle.timeouts);
  internal::Drafts drafts(books, trace, limit);
  if (books.scheduler == nullptr) {
    make_offers(books, drafts);
    cycle.cut_after = drafts.is_spent() ? drafts.grants() : 0;
  } else {
    books.scheduler->schedule(drafts, cycle);
  }
  cycle.offers = drafts.publish();
  return cycle;
}

bool Allocator::has_task(const TaskId& task) const { return books_->tasks.contains(task); }

CycleLimit Allocator::usual_limit() const {
  return {.work = 100'000 + 256 * std::ssize(books_->cluster.agents()) + 32 * std::ssize(books_->jobs)};
}

bool internal::DirectLaunch::suits(const Policy& policy) {
  const OfferPolicy& offers = policy.offers;
  return offers.chunk.mode == Chunk::Mode::task && !policy.models_a_scheduler() && !policy.goes_by_priority &&
         !policy.has_priority_in_role && !policy.holds_nodes && !offers.shuffle && !offers.max_per_cycle &&
         std::ranges::all_of(policy.roles, [](const auto& role) { return role.second.unit.empty(); });
}

void internal::DirectLaunch::cycle(Allocator& allocator, Instant time,
                                   absl::FunctionRef<TaskId(const JobId&, TaskCount)> start) {
  Books& books = *allocator.books_;
  begin_cycle(books, time);
  if (!books.tree.anyone_wants_offers() || books.no_waiting_job_fits_in(books.cluster.pool()) ||
      books.are_all_waiting_jobs_larger_than(books.cluster.pool())) {
    return;
  }
  books.cluster.begin_cycle(std::nullopt);
  books.cluster.join_like_agents();
  launch_tasks(books);
  for (Launch& launch : books.launches) {
    Job& job = *launch.job;
    Recipient& recipient = *job.recipient;
    books.add_task(start(job.declared.job, job.offered), std::move(launch));
    books.stop_waiting(job, std::exchange(job.offered, 0));
    books.review(recipient);
  }
  books.launches.clear();
}

Effects internal::DirectLaunch::cycle_by_launcher(Allocator& allocator, Instant time, Launcher launcher) {
  Books& books = *allocator.books_;
  begin_cycle(books, time);
  Cycle cycle;
  Drafts none(books, nullptr);
  books.scheduler->schedule(none, cycle, launcher);
  return std::move(cycle.timeouts);
}

std::vector<Offer> Allocator::preview(Instant time, const Policy& other, CycleLimit limit) {
  Books& books = *books_;
  if (other.levels != books.policy.levels) {
    refuse("a preview cannot change fairness.levels");
  }
  if (books.scheduler != nullptr || other.models_a_scheduler()) {  // neither its usage nor a preemption can be undone
    check_time(books, time);
    books.now = time;
    Allocator copy(state());
    adopt(*copy.books_, other);
    return copy.cycle(time, nullptr, limit).offers;
  }
  const auto last_cycle = std::pair(books.last_cycle, books.last_cycle_time);
  begin_cycle(books, time);
  Policy own = books.adopt(other);
  std::optional<Allocator> copy;
  internal::Drafts drafts(books, nullptr, limit);
  if (internal::next_timeout(books) > time) {
    make_offers(books, drafts);
  } else {  // taking an offer back cannot be undone
    AllocatorState same = state();
    std::tie(same.last_cycle, same.last_cycle_time) = last_cycle;
    copy.emplace(same);
  }
  std::vector<Offer> offers = copy ? copy->cycle(time, nullptr, limit).offers : drafts.publish();
  drafts.withdraw();
  books.adopt(std::move(own));
  std::tie(books.last_cycle, books.last_cycle_time) = last_cycle;
  return offers;
}

Instant Allocator::next_deadline() const {
  const Books& books = *books_;
  Instant next = std::min({books.filters.next_expiry(), internal::next_timeout(*books_),
                           internal::next_end_of_claim(books), books.pods.next_lapse_of_hold});
  if (books.scheduler != nullptr) {
    return std::min(next, books.scheduler->next_deadline());
  }
  if (const OfferPolicy& policy = books.policy.offers;
      policy.chunk.mode == Chunk::Mode::task && !books.policy.goes_by_priority) {
    const auto young = books.unstarted.lower_bound({books.last_cycle_time - policy.reserve_after + Duration(1)});
    if (young != books.unstarted.end()) {
      next = std::min(next, young->first.submitted + policy.reserve_after);
    }
  }
  return next;
}

bool Allocator::can_ever_start(const JobId& job) const {
  internal::Job& known = internal::known_job(*books_, job);
  return known.waiting == 0 || (books_->scheduler != nullptr ? books_->scheduler->can_ever_start(known)
                                                             : internal::can_ever_start(*books_, known));
}

Obstacle Allocator::why_waits(const JobId& job) const {
  internal::Job& known = internal::known_job(*books_, job);
  if (known.waiting == 0) {
    refuse("job {} does not wait", quote(job));
  }
  return internal::obstacle_of(*books_, known);
}

bool Allocator::suits(const AgentId& agent, const JobSubmitted& job) const {
  return !books_->cluster.has_labels() ||
         job.pod_terms().constraints.admit(internal::known_agent(*books_, agent).labels);
}

std::string Allocator::why_never_starts(const JobId& job) const {
  internal::Job& known = internal::known_job(*books_, job);
  return books_->scheduler == nullptr || known.waiting == 0 ? "" : books_->scheduler->why_never_starts(known);
}

std::optional<Priority> Allocator::priority_of(const JobSubmitted& job, Instant submitted, Instant time) const {
  if (books_->scheduler == nullptr) {
    return std::nullopt;
  }
  check_time(*books_, time);
  const std::unique_ptr<Books> later = restored(state());
  later->now = time;
  const auto framework = later->frameworks.find(job.framework);
  const UserId& user = job.user.empty() && framework != later->frameworks.end() ? framework->second.user : job.user;
  return later->scheduler->priority_of(job, user, submitted);
}

FrameworkId Allocator::owner_of(const TaskId& task) const {
  const auto found = books_->tasks.find(task);
  return found == books_->tasks.end() ? FrameworkId() : found->second.recipient->framework->id();
}

FrameworkId Allocator::owner_of(const JobId& job) const {
  const auto found = books_->jobs.find(job);
  return found == books_->jobs.end() ? FrameworkId() : found->second.declared.framework;
}

std::vector<AllocatorState::OpenOffer> Allocator::offers_to(const FrameworkId& framework) const {
  std::vector<AllocatorState::OpenOffer> offers;
  if (const auto found = books_->frameworks.find(framework); found != books_->frameworks.end()) {
    for (const auto& [key, recipient] : found->second.recipients) {
      for (const auto& [id, offer] : recipient.offers) {
        offers.push_back({Books::published(*offer), offer->made, offer->kept, offer->cycle});
      }
    }
  }
  std::ranges::sort(offers, {}, [](const AllocatorState::OpenOffer& open) { return open.offer.id; });
  return offers;
}

std::size_t Allocator::count_offers_to(const FrameworkId& framework) const {
  std::size_t count = 0;
  if (const auto found = books_->frameworks.find(framework); found != books_->frameworks.end()) {
    std::ranges::for_each(found->second.recipients, [&](const auto& entry) { count += entry.second.offers.size(); });
  }
  return count;
}

std::map<RoleId, Allocator::Holding> Allocator::holdings() const {
  std::map<RoleId, Holding> holdings;
  for (const auto& [id, task] : books_->tasks) {
    holdings[task.recipient->role].used += task.held.by_name();
  }
  for (const auto& [id, open] : books_->offers) {
    holdings[open->offer.role].offered += open->offer.resources.by_name();
  }
  return holdings;
}

const Resources& Allocator::cluster() const { return books_->cluster.size(); }

bool Allocator::has_agent(const AgentId& agent) const { return books_->cluster.find(agent) != nullptr; }

bool Allocator::has_role(const FrameworkId& framework, const RoleId& role) const {
  const auto found = books_->frameworks.find(framework);
  return found != books_->frameworks.end() && found->second.has_role(role);
}

std::vector<std::string> Allocator::warnings() const {
  const Books& books = *books_;
  std::vector<std::string> warnings;
  const Resources promised = internal::Quota(books.policy).needed();
  if (!books.cluster.size().empty() && !books.cluster.size().covers(promised)) {
    warnings.push_back(fmt::format("the guarantees add up to {}, beyond the cluster's {}", to_text(promised),
                                   to_text(books.cluster.size())));
  }
  for (const auto& [role, account] : books.quota.accounts()) {
    if (!account.limit.admits(account.consumed)) {
      warnings.push_back(fmt::format("role {} holds {}, above its limit; nothing is taken back", quote(role),
                                     to_text(account.consumed)));
    }
  }
  const OfferPolicy& offers = books.policy.offers;
  const auto has_unit = [](const auto& role) { return !role.second.unit.empty(); };
  if (books.scheduler != nullptr &&
      (!promised.empty() || offers.max_per_cycle || std::ranges::any_of(books.policy.roles, has_unit))) {
    warnings.push_back(
        fmt::format("guarantees, units and offers.max_per_cycle have no effect while queue.scheduler is {}",
                    books.policy.slurm == nullptr ? "kueue" : "slurm"));
  }
  if (!offers.max_chunk.empty() &&
      (offers.chunk.mode == Chunk::Mode::agent || offers.chunk.mode == Chunk::Mode::task)) {
    warnings.emplace_back("offers.max_chunk has no effect while offers.chunk is agent or task");
  }
  return warnings;
}

bool Allocator::may_offer() const {
  // Slurm's scheduler can make room.
  return books_->tree.anyone_wants_offers() &&
         (books_->scheduler != nullptr || !books_->cluster.free_by_name().empty());
}

Instant Allocator::now() const { return books_->now; }

const Policy& Allocator::policy() const { return books_->policy; }

AllocatorState Allocator::state() const { return internal::state_of(*books_); }

Allocator Allocator::excerpt_for(const std::vector<Event>& events) const {
  return Allocator(internal::excerpt_of(*books_, events));
}

bool Allocator::has_work() const { return !books_->tasks.empty() || !books_->jobs.empty(); }

}  // namespace fairledger
