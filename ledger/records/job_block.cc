#include "ledger/records/job_block.h"

#include <algorithm>

namespace fairledger {

Period JobBlock::span() const {
  Period all = Period::nothing();
  for (std::size_t row = 0; row < size(); ++row) {
    all.extend_to(submit_of(row));
    all.extend_to(run_of(row));
  }
  return all;
}

Instant JobBlock::latest() const {
  Instant last = Instant::min();
  for (std::size_t row = 0; row < size(); ++row) {
    const Period run = run_of(row);
    last = std::max({last, submit_of(row), run.to == never ? run.from : run.to});
  }
  return last;
}

std::string_view JobBlock::Texts::value(std::int64_t number) const {
  const auto end_of = [&](std::int64_t each) {
    return each <= 0 ? 0 : static_cast<std::size_t>(ends[static_cast<std::size_t>(each - 1)]);
  };
  return std::string_view(bytes).substr(end_of(number - 1), end_of(number) - end_of(number - 1));
}

const JobBlock::Texts& JobBlock::texts_of(Name JobDetails::*member) const {
  return texts.at(static_cast<std::size_t>(std::ranges::find(job_texts, member, &JobText::member) - job_texts.begin()));
}

Sighting JobBlock::sighting_of(std::size_t row) const {
  const std::int64_t marks = at(details[sighting_marks], row);
  return {Instant(Duration(at(details[seen], row))),
          static_cast<Cut>(marks % 4),
          static_cast<Cut>(marks / 4 % 4),
          (marks & 16) != 0,
          (marks & 32) != 0,
          (marks & 64) != 0,
          (marks & 128) != 0};
}

void JobBlock::for_each_id(const std::function<void(std::size_t, std::string_view, std::string_view)>& visit) const {
  std::string_view unread = ids;
  for (std::size_t row = 0; row < size(); ++row) {
    const auto next_id = [&](Field field) {
      const std::string_view id = unread.substr(0, static_cast<std::size_t>(columns[field][row]));
      unread.remove_prefix(id.size());
      return id;
    };
    const std::string_view id = next_id(id_size);
    visit(row, id, next_id(alias_size));
  }
}

void JobBlock::for_each_job(const std::function<bool(std::size_t)>& is_wanted,
                            const std::function<void(std::size_t, ObservedJob&)>& visit) const {
  for_each_id([&](std::size_t row, std::string_view id, std::string_view alias) {
    if (!is_wanted(row)) {
      return;
    }
    const auto duration = [&](Field field) { return Duration(columns[field][row]); };
    ObservedJob job{.job = JobId(id),
                    .alias = JobId(alias),
                    .user = UserId(name(user, row)),
                    .role = RoleId(name(role, row)),
                    .framework = FrameworkId(name(framework, row)),
                    .agent = AgentId(name(agent, row)),
                    .submit = submit_of(row),
                    .start = has(has_start, row) ? std::optional(run_of(row).from) : std::nullopt,
                    .end = has(has_end, row) ? std::optional(run_of(row).to) : std::nullopt,
                    .suspended = duration(suspended),
                    .time_limit = has(has_time_limit, row) ? std::optional(duration(time_limit)) : std::nullopt,
                    .tasks = columns[tasks][row],
                    .wait_known = !has(wait_unknown, row),
                    .queued = !has(unqueued, row),
                    .held = has(held, row),
                    .from_slurm = has(from_slurm, row),
                    .details = {.other = shape(other_shape, row),
                                .requested = shape(requested_shape, row),
                                .measured = measured_of(row)},
                    .from_kubernetes = has(from_kubernetes, row)};
    if (has(has_eligible, row)) {
      job.eligible = job.submit + duration(until_eligible);
    }
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
      job.resources.add(kinds[kind], Amount::thousandths(amounts[kind][row]));
    }
    for (std::size_t text = 0; text < texts.size(); ++text) {
      if (const std::int64_t number = at(texts[text].numbers, row); number != 0) {
        job.details.*job_texts[text].member = Name(texts[text].value(number));
      }
    }
    if (const std::int64_t priority = at(details[priority_plus_one], row); priority != 0) {
      job.details.priority = has(negative_priority, row) ? 1 - priority : priority - 1;
    }
    visit(row, job);
  });
}

std::vector<ObservedJob> JobBlock::jobs() const {
  std::vector<ObservedJob> all;
  all.reserve(size());
  for_each_job([](std::size_t /*row*/) { return true; },
               [&](std::size_t /*row*/, ObservedJob& job) { all.push_back(std::move(job)); });
  return all;
}

std::int64_t JobBlockBuilder::index_of(const Name& name) {
  const auto [place, is_new] = indexes_.try_emplace(name, std::ssize(block_.names));
  if (is_new) {
    block_.names.push_back(name);
  }
  return place->second;
}

void JobBlockBuilder::add(const ObservedJob& job) {
  using enum JobBlock::Flag;
  const Instant start = job.start.value_or(job.submit);
  const std::array<std::int64_t, JobBlock::field_count> row{
      std::ssize(job.job.text()),
      std::ssize(job.alias.text()),
      index_of(job.user.name()),
      index_of(job.role.name()),
      index_of(job.framework.name()),
      index_of(job.agent.name()),
      (job.eligible ? has_eligible : 0) | (job.start ? has_start : 0) | (job.end ? has_end : 0) |
          (job.time_limit ? has_time_limit : 0) | (job.wait_known ? 0 : wait_unknown) | (job.queued ? 0 : unqueued) |
          (job.held ? held : 0) | (job.from_slurm ? from_slurm : 0) | (job.from_kubernetes ? from_kubernetes : 0) |
          (job.details.priority.value_or(0) < 0 ? negative_priority : 0),
      job.submit.time_since_epoch().count(),
      (job.arrival() - job.submit).count(),
      (start - job.submit).count(),
      (job.end.value_or(start) - start).count(),
      job.suspended.count(),
      job.time_limit.value_or(Duration::zero()).count(),
      job.tasks};
  for (const auto& [kind, amount] : job.resources) {
    if (std::ranges::find(block_.kinds, kind) == block_.kinds.end()) {
      block_.kinds.push_back(kind);
      block_.amounts.emplace_back(block_.size(), 0);
    }
  }
  for (std::size_t kind = 0; kind < block_.kinds.size(); ++kind) {
    block_.amounts[kind].push_back(job.resources[block_.kinds[kind]].thousandths());
  }
  for (std::size_t field = 0; field < row.size(); ++field) {
    block_.columns[field].push_back(row[field]);
  }
  block_.ids.append(job.job.text()).append(job.alias.text());
  add_details(job.details);
}

void JobBlockBuilder::add(const ObservedJob& job, const Sighting& sighting) {
  add(job);
  set(block_.details[JobBlock::seen], sighting.seen.time_since_epoch().count());
  set(block_.details[JobBlock::sighting_marks],
      static_cast<int>(sighting.start) + 4 * static_cast<int>(sighting.end) + (sighting.amends ? 16 : 0) +
          (sighting.is_joined ? 32 : 0) + (sighting.is_format_1 ? 64 : 0) + (sighting.is_collected ? 128 : 0));
}

void JobBlockBuilder::set(JobBlock::Column& column, std::int64_t value) const {
  if (value != 0 || !column.empty()) {
    column.resize(block_.size());
    column.back() = value;
  }
}

std::int64_t JobBlockBuilder::shape_number(const Resources& shape) {
  if (shape.empty()) {
    return 0;
  }
  const auto [place, is_new] = shape_numbers_.try_emplace(shape, std::ssize(block_.shapes));
  if (is_new) {
    block_.shapes.push_back(shape);
  }
  return place->second;
}

void JobBlockBuilder::add_details(const JobDetails& details) {
  set(block_.details[JobBlock::priority_plus_one], details.priority ? std::abs(*details.priority) + 1 : 0);
  set(block_.details[JobBlock::other_shape], shape_number(details.other));
  set(block_.details[JobBlock::requested_shape], shape_number(details.requested));
  set(block_.details[JobBlock::seen], 0);
  set(block_.details[JobBlock::sighting_marks], 0);
  for (std::size_t index = 0; index < measures.size(); ++index) {
    const std::optional<Amount>& value = details.measured.*measures[index].member;
    set(block_.details[JobBlock::first_measure + index], value ? *value / measures[index].step + 1 : 0);
  }
  for (std::size_t index = 0; index < job_texts.size(); ++index) {
    JobBlock::Texts& texts = block_.texts[index];
    std::int64_t number = 0;
    if (const Name& text = details.*job_texts[index].member; !text.empty()) {
      const auto [place, is_new] = text_numbers_[index].try_emplace(text, std::ssize(texts.ends) + 1);
      if (is_new) {
        texts.bytes.append(text.text());
        texts.ends.push_back(std::ssize(texts.bytes));
      }
      number = place->second;
    }
    set(texts.numbers, number);
  }
}

JobBlock JobBlockBuilder::take() {
  indexes_.clear();
  text_numbers_ = {};
  shape_numbers_.clear();

  return std::exchange(block_, {});
}

}  // namespace fairledger
