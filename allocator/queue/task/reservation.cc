#include "allocator/queue/task/reservation.h"

#include "allocator/queue/groups.h"

#include <algorithm>

namespace fairledger::internal {
namespace {

struct OfferEnd {
  Instant time;
  Agent* agent;
  Resources resources;
};

// Launches count as the offers that they stand for: one for each recipient and agent.
void add_ends_of_launches(const Books& books, std::vector<OfferEnd>& ends) {
  absl::flat_hash_map<std::pair<const Recipient*, const Agent*>, std::size_t> places;
  for (const Launch& launch : books.launches) {
    const Job& job = *launch.job;
    for (const Stretch& stretch : launch.spread) {
      books.cluster.for_each(stretch, [&](Agent& agent) {
        const auto [place, is_new] = places.try_emplace({job.recipient, &agent}, ends.size());
        if (is_new) {
          ends.push_back({books.now, &agent});
        }
        OfferEnd& end = ends[place->second];
        end.time = std::max(end.time, job.expected_end(books.now));
        end.resources += job.shape * stretch.on_each;
      });
    }
  }
}

// An open offer is expected to run the jobs that it was cut for. Latest first.
std::vector<OfferEnd> expected_offer_ends(const Books& books) {
  std::vector<OfferEnd> ends;
  for (const auto& [id, offer] : books.offers) {
    Instant end = offer->jobs.empty() ? never : books.now;
    for (const Job* job : offer->jobs) {
      end = std::max(end, job == nullptr ? books.now : job->expected_end(books.now));
    }
    ends.push_back({end, offer->agent, offer->offer.resources});
  }
  add_ends_of_launches(books, ends);
  std::ranges::sort(ends, std::greater(), &OfferEnd::time);
  return ends;
}

}  // namespace

Reservation::Reservation(Books& books, const Job& job)
    : books_(books),
      fit_(job, /*in_units=*/true),
      suitability_(books, job),
      number_(++books.last_forecast),
      time_(books.now),
      surplus_(-like_tasks_together(books, job)),
      is_countable_(suitability_.takes_any_agent() && books.cluster.is_regular() &&
                    books.cluster.size().count_of(fit_.shape()) < max_tasks_of_a_job) {
  if (is_countable_) {
    surplus_ += books.cluster.free_slots(fit_.shape());
  } else {
    books.cluster.for_each(Cluster::Having::anything, [&](const Agent& agent) {
      surplus_ += slots_on(agent, agent.free) * static_cast<TaskCount>(agent.width);
    });
  }
  std::vector<OfferEnd> offers = expected_offer_ends(books);
  auto tasks = books.tasks_by_end.begin();
  // Work that has outrun its limit is expected to end at once.
  for (;;) {
    for (; tasks != books.tasks_by_end.end() && tasks->first <= time_; ++tasks) {
      foresee(tasks->second);
    }
    for (; !offers.empty() && offers.back().time <= time_; offers.pop_back()) {
      foresee_release(*offers.back().agent, offers.back().resources);
    }
    if (surplus_ >= 0 || time_ == never) {
      break;
    }
    const Instant next_task_end = tasks == books.tasks_by_end.end() ? never : tasks->first;
    const Instant next_offer_end = offers.empty() ? never : offers.back().time;
    time_ = std::min(next_task_end, next_offer_end);
  }
  surplus_ = std::max<TaskCount>(surplus_, 0);
}

void Reservation::foresee(const Books::Ending& ending) {
  if (is_countable_ && ending.shape == fit_.shape()) {  // each frees one slot, whatever else is free beside it
    surplus_ += ending.count;
    return;
  }
  for (const Task* task : ending.groups) {
    if (task->agent != nullptr) {
      foresee_release(*task->agent, task->held);
    }
    for (const Stretch& stretch : task->spread) {
      const Resources on_each = task->job->shape * stretch.on_each;
      books_.cluster.for_each(stretch, [&](Agent& agent) { foresee_release(agent, on_each); });
    }
  }
}

Resources& Reservation::own_forecast(Agent& agent) const {
  if (agent.forecast_number != number_) {
    agent.forecast_number = number_;
    agent.forecast = agent.free;
  }
  return agent.forecast;
}

void Reservation::foresee_release(Agent& agent, const Resources& released) {
  if (!agent.draining) {
    Resources& forecast = own_forecast(agent);
    const TaskCount before = slots_on(agent, forecast);
    forecast += released;
    if (agent.overdrawn) {
      forecast = min(forecast, agent.total);
    }
    surplus_ += (slots_on(agent, forecast) - before) * static_cast<TaskCount>(agent.width);
  }
}

TaskCount Reservation::cost(const Agent& agent, const Resources& taken) const {
  return slots_on(agent, forecast_of(agent)) - slots_on(agent, forecast_of(agent) - taken);
}

void Reservation::note_grant(Agent& agent, const Resources& taken, bool outlasts) {
  Resources& forecast = own_forecast(agent);
  if (outlasts) {
    surplus_ -= cost(agent, taken) * static_cast<TaskCount>(agent.width);
    forecast -= taken;
  }
}

}  // namespace fairledger::internal
