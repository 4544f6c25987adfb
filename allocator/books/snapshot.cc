#include "allocator/books/snapshot.h"

#include <algorithm>

#include "allocator/books/handlers.h"

namespace fairledger::internal {
namespace {

template <class Map, class Key>
auto sorted_values(const Map& map, Key key) {
  std::vector<const typename Map::mapped_type*> values;
  values.reserve(map.size());
  for (const auto& entry : map) {
    values.push_back(&entry.second);
  }
  std::ranges::sort(values, {}, key);
  return values;
}

void save_recipient(const Recipient& recipient, AllocatorState& state) {
  const AllocatorState::Recipient name{recipient.framework->id(), recipient.role, recipient.user};
  const auto first_filter = std::ssize(state.filters);
  for (const auto& [agent, filters] : recipient.filters) {
    for (const Filter& filter : filters) {
      state.filters.push_back({name, agent->id, filter.refused, filter.expires});
    }
  }
  std::ranges::stable_sort(state.filters.begin() + first_filter, state.filters.end(), {},
                           &AllocatorState::Filter::agent);
  for (const Agent* agent : recipient.outbid_on) {
    state.outbid.push_back({name, agent->id});
  }
}

Recipient& recipient_named(Books& books, const AllocatorState::Recipient& name) {
  return books.recipient_for(known_framework(books, name.framework), name.role, name.user);
}

void restore(Books& books, const AllocatorState::Task& task) {
  Recipient& recipient = recipient_named(books, {task.framework, task.role, task.group.user});
  Agent& agent = known_agent(books, task.agent);
  books.hold(*recipient.leaf, agent, task.group.resources * task.group.count);
  books.add_task(task.group, task.group.user, recipient, agent,
                 task.group.job.empty() ? nullptr : &known_job(books, task.group.job), task.started);
}

void restore(Books& books, const AllocatorState::OpenOffer& saved) {
  const Offer& offer = saved.offer;
  expect(!offer.frameworks.empty(), "an open offer is made out to someone");
  OpenOffer* open = nullptr;
  for (const FrameworkId& framework : offer.frameworks) {
    Recipient& recipient = recipient_named(books, {framework, offer.role, offer.user});
    if (open == nullptr) {
      open = &books.open_offer(offer.id, recipient, known_agent(books, offer.agent));
    } else {
      Books::add_competitor(*open, recipient);
    }
  }
  books.hold(*open->leaf, *open->agent, offer.resources);
  open->offer = offer;
  open->offer.frameworks.clear();
  open->made = saved.made;
  open->cycle = saved.cycle;
  open->kept = saved.kept;
  for (const auto& [id, count, partition] : offer.jobs) {
    if (Job* const job = open->jobs.emplace_back(id.empty() ? nullptr : &known_job(books, id))) {
      job->offered += count;
    }
  }
}

}  // namespace

AllocatorState::Task saved(const Task& task) {
  Resources of_one;
  for (const auto& [kind, amount] : task.held) {
    of_one.add(kind, Fraction{1, task.count}.rounded_down(amount));
  }
  return {{task.id, of_one, task.job == nullptr ? JobId() : task.job->declared.job, task.user, task.count},
          task.recipient->framework->id(),
          task.recipient->role,
          task.agent->id,
          task.started,
          task.job == nullptr ? Name() : task.job->partition};
}

AllocatorState::OpenOffer saved(const OpenOffer& open) {
  Offer offer = Books::published(open);
  for (std::size_t i = 0; i < open.jobs.size(); ++i) {
    if (open.jobs[i] == nullptr) {
      offer.jobs[i].job = {};
    }
  }
  return {std::move(offer), open.made, open.kept, open.cycle};
}

AllocatorState state_of(const Books& books) {
  books.check_totals();
  AllocatorState state{.now = books.now,
                       .last_cycle_time = books.last_cycle_time,
                       .last_cycle = books.last_cycle,
                       .last_offer = books.last_offer,
                       .policy = books.policy.document,
                       .grant_counts = books.tree.grant_counts(),
                       .rules = books.policy.rules};
  for (const auto& [id, agent] : books.cluster.agents()) {
    state.agents.push_back({id, agent->total, agent->draining, agent->labels});
  }
  for (const Framework* framework : sorted_values(books.frameworks, &Framework::id)) {
    state.frameworks.push_back({framework->declared,
                                {framework->suppressed.begin(), framework->suppressed.end()},
                                framework->has_declared_jobs,
                                framework->longest_run});
    for (const auto& [key, recipient] : framework->recipients) {
      save_recipient(recipient, state);
    }
  }
  for (const Job* job : sorted_values(books.jobs, &Job::place)) {
    state.jobs.push_back({job->declared, job->place.submitted, job->waiting, job->started, job->partition});
  }
  for (const Task* task : sorted_values(books.tasks, &Task::id)) {
    state.tasks.push_back(saved(*task));
  }
  for (const auto& [id, offer] : books.offers) {
    state.offers.push_back(saved(*offer));
  }
  if (books.scheduler != nullptr) {
    books.scheduler->save(state);
  }
  return state;
}

std::unique_ptr<Books> books_from(const AllocatorState& state) {
  auto books = std::make_unique<Books>();
  books->now = state.now;
  books->last_cycle_time = state.last_cycle_time;
  books->last_cycle = state.last_cycle;
  books->last_offer = state.last_offer;
  for (const auto& [id, total, draining, labels] : state.agents) {
    books->cluster.set_labels(books->cluster.add(id, total, draining), labels);
  }
  books->adopt(Policy::from(state.policy, state.rules));
  for (const auto& [declared, suppressed, has_declared_jobs, longest_run] : state.frameworks) {
    Framework& framework = books->add_framework(declared);
    framework.suppressed = {suppressed.begin(), suppressed.end()};
    framework.has_declared_jobs = has_declared_jobs;
    framework.longest_run = longest_run;
  }
  for (const AllocatorState::Job& job : state.jobs) {
    known_framework(*books, job.declared.framework);
    books->add_job(job.declared, job.submitted, job.waiting, job.started).partition = job.partition;
  }
  for (const auto& task : state.tasks) {
    restore(*books, task);
  }
  for (const auto& offer : state.offers) {
    restore(*books, offer);
  }
  for (const auto& [recipient, agent, refused, expires] : state.filters) {
    books->filters.add(recipient_named(*books, recipient), known_agent(*books, agent), refused, expires);
  }
  for (const auto& [recipient, agent] : state.outbid) {
    Books::mark_outbid(recipient_named(*books, recipient), known_agent(*books, agent));
  }
  for (const auto& framework : state.frameworks) {
    books->review_all(books->frameworks.at(framework.declared.framework));
  }
  for (const auto& count : state.grant_counts) {
    books->tree.restore(count);
  }
  return books;
}

}  // namespace fairledger::internal
