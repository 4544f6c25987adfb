#include "allocator/allocator.h"

#include "allocator/internal/dealer.h"
#include "allocator/internal/handlers.h"
#include "allocator/internal/snapshot.h"
#include "allocator/internal/task_fit.h"
#include "allocator/internal/task_placer.h"
#include "allocator/internal/timeouts.h"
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

// New levels make new recipients. Tasks and jobs carry over; offers, filters and grant counts were the old ones'.
void change_policy(std::unique_ptr<Books>& books, const PolicyChanged& event, Effects& effects) {
  Policy next = Policy::from(books->policy.document.patched(event.patch));
  if (next.levels == books->policy.levels) {
    books->adopt(std::move(next));
    return;
  }
  while (!books->offers.empty()) {
    books->rescind(*books->offers.begin()->second, Rescission::Reason::levels_changed, effects);
  }
  AllocatorState state = state_of(*books);
  state.policy = next.document;
  state.filters.clear();
  state.outbid.clear();
  state.grant_counts.clear();
  books = internal::books_from(state);
}

// Shuffles differ from cycle to cycle.
std::optional<std::uint64_t> shuffle_seed(const Books& books) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
  const OfferPolicy& policy = books.policy.offers;
  return policy.shuffle ? std::optional(policy.seed + golden_ratio * number(books.last_cycle)) : std::nullopt;
}

}  // namespace

Allocator::Allocator(const AllocatorState& state) : books_(internal::books_from(state)) {}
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

Cycle Allocator::cycle(Instant time, Trace* trace) {
  Books& books = *books_;
  check_time(books, time);
  books.now = books.last_cycle_time = time;
  books.last_cycle = CycleNumber(number(books.last_cycle) + 1);
  Cycle cycle{.number = books.last_cycle};
  books.filters.expire(time);
  internal::take_back_overdue_offers(books, cycle.timeouts);
  if (books.tree.anyone_wants_offers()) {
    books.cluster.begin_cycle(shuffle_seed(books));
    internal::Drafts drafts(books, trace);
    if (books.policy.offers.chunk.mode == Chunk::Mode::task) {
      internal::place_tasks(books, drafts);
    } else {
      internal::deal_agents(books, drafts);
    }
    cycle.offers = drafts.publish();
  }
  return cycle;
}

Instant Allocator::next_deadline() const {
  const Books& books = *books_;
  Instant next = std::min(books.filters.next_expiry(), internal::next_timeout(*books_));
  if (const OfferPolicy& policy = books.policy.offers; policy.chunk.mode == Chunk::Mode::task) {
    const auto young = books.unstarted.lower_bound({books.last_cycle_time - policy.reserve_after + Duration(1)});
    if (young != books.unstarted.end()) {
      next = std::min(next, young->first.submitted + policy.reserve_after);
    }
  }
  return next;
}

bool Allocator::can_ever_start(const JobId& job) const {
  internal::Job& known = internal::known_job(*books_, job);
  return known.waiting == 0 || internal::can_ever_start(*books_, known);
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
  if (!offers.max_chunk.empty() &&
      (offers.chunk.mode == Chunk::Mode::agent || offers.chunk.mode == Chunk::Mode::task)) {
    warnings.emplace_back("offers.max_chunk has no effect while offers.chunk is agent or task");
  }
  return warnings;
}

bool Allocator::may_offer() const {
  return books_->tree.anyone_wants_offers() && !books_->cluster.free_by_name().empty();
}

Instant Allocator::now() const { return books_->now; }

const Policy& Allocator::policy() const { return books_->policy; }

AllocatorState Allocator::state() const { return internal::state_of(*books_); }

}  // namespace fairledger
