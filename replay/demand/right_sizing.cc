#include "replay/demand/right_sizing.h"

#include <fmt/format.h>

#include <algorithm>
#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/text/amount_text.h"
#include "replay/demand/demand.h"

namespace fairledger {
namespace {

Fraction with_margin(const RightSizing& sizing) {
  return {sizing.margin.numerator + sizing.margin.denominator, sizing.margin.denominator};
}

// Slurm's limits are whole minutes.
void shrink_time_limit(JobSubmitted& job, Duration ran, Fraction factor) {
  const Duration needed(static_cast<Duration::rep>(Int128{ran.count()} * factor.numerator / factor.denominator));
  const Duration limit = std::max<Duration>(std::chrono::ceil<std::chrono::minutes>(needed), std::chrono::minutes(1));
  job.time_limit = std::min(job.time_limit.value(), limit);
}

void shrink_memory(JobSpec& spec, Fraction factor) {
  const TaskCount tasks = spec.declared.tasks;
  const Amount of_a_task =
      Fraction{1, tasks}.rounded_up(factor.rounded_up(spec.used[Kind::mem()]).rounded_up_to_unit());
  if (of_a_task < spec.declared.resources[Kind::mem()]) {
    spec.declared.resources.set(Kind::mem(), of_a_task);
    spec.declared.options.has_memory_per_cpu = false;
    spec.given = {};
  }
}

// A job keeps its nodes, its memory and its GPUs. One that had whole nodes now shares them.
void shrink_cpus(JobSpec& spec, Fraction factor) {
  JobSubmitted& job = spec.declared;
  const bool has_gpus = !job.resources[Kind::gpus()].is_zero();
  const TaskCount cpus = std::max(factor.rounded_up(spec.used[Kind::cpus()]).rounded_up_to_unit() / Amount::units(1),
                                  std::max<TaskCount>(job.nodes, 1));
  if (Amount::units(cpus) >= (spec.given.empty() ? job.resources : spec.given)[Kind::cpus()] * job.tasks) {
    return;
  }
  Resources all = job.resources * job.tasks;
  all.set(Kind::cpus(), std::min(all[Kind::cpus()], Amount::units(cpus)));
  job.tasks = has_gpus ? job.tasks : std::min(job.tasks, cpus);
  job.gang = job.gang && job.tasks > 1;
  for (const auto& [kind, amount] : all) {
    job.resources.set(kind, Fraction{1, job.tasks}.rounded_down(amount));
  }
  job.options.is_exclusive = false;
  spec.given = {};
}

struct Shrunk {
  std::uint64_t chosen = 0;
  std::uint64_t changed = 0;
  std::array<std::uint64_t, 3> unknown{};  // by part
};

Shrunk shrink_all(const RightSizing& sizing, JobTable& jobs) {
  const Fraction factor = with_margin(sizing);
  Shrunk count;
  for (JobRow& job : jobs) {
    const JobSpec* const before = job.spec;
    if (job.is_absent || !before->has_wait() || (!sizing.user.empty() && before->user != sizing.user) ||
        (!sizing.role.empty() && !is_within(before->declared.role.text(), sizing.role.text()))) {
      continue;
    }
    const bool has_time = sizing.time && job.duration && job.recorded.finished && before->declared.time_limit;
    const bool has_mem = sizing.mem && !before->used[Kind::mem()].is_zero();
    const bool has_cpus = sizing.cpus && !before->used[Kind::cpus()].is_zero();
    jobs.change_spec(job, [&](JobSpec& spec) {
      has_time ? shrink_time_limit(spec.declared, *job.duration, factor) : void();
      has_cpus ? shrink_cpus(spec, factor) : void();
      has_mem ? shrink_memory(spec, factor) : void();
    });
    // A simulation takes the length of each task from these.
    for (Span& span : job.recorded.spans) {
      span.count = std::min(span.count, job.spec->declared.tasks);
    }
    ++count.chosen;
    count.changed += job.spec != before ? 1U : 0U;
    for (std::size_t part = 0;
         const bool lacks : {has_time != sizing.time, has_mem != sizing.mem, has_cpus != sizing.cpus}) {
      count.unknown.at(part++) += lacks ? 1U : 0U;
    }
  }
  return count;
}

}  // namespace

RightSizing RightSizing::parse(std::string_view parts) {
  RightSizing sizing;
  for (const std::string_view word : split(parts, ",")) {
    const std::string part = lowercase(trim(word));
    if (part != "time" && part != "mem" && part != "cpus") {
      refuse("{} is not one of time, mem and cpus", quote(word));
    }
    (part == "time" ? sizing.time : part == "mem" ? sizing.mem : sizing.cpus) = true;
  }
  if (sizing.empty()) {
    refuse("name some of time, mem and cpus");
  }
  return sizing;
}

std::string RightSizing::text() const {
  std::vector<std::string_view> parts;
  for (const auto& [is_chosen, name] : {std::pair(time, "time limits"), {mem, "memory"}, {cpus, "CPUs"}}) {
    if (is_chosen) {
      parts.emplace_back(name);
    }
  }
  return fmt::format("{}{}{} cut to what each job used plus {}%", fmt::join(parts, " and "),
                     role.empty() ? "" : " of " + quote(role), user.empty() ? "" : " of user " + quote(user),
                     format_number(Int128{100} * margin.numerator, margin.denominator, 2));
}

void right_size(const RightSizing& sizing, Demand& changed, Demand& demand) {
  const auto [chosen, shrunk, unknown] = shrink_all(sizing, changed.jobs);
  std::string lacking;
  for (std::size_t part = 0; const char* const name : {"time", "memory", "CPUs"}) {
    if (const std::uint64_t jobs = unknown.at(part++); jobs > 0) {
      lacking += fmt::format(" The record does not say what {} {} of them needed, so they keep theirs.", name,
                             format_number(jobs));
    }
  }
  (shrunk == 0 || 2 * std::ranges::max(unknown) > chosen ? demand.caveats : demand.notes)
      .push_back(private_note(shrunk == 0 ? "no_effect" : "right_sized",
                              "Of {} jobs, {} ask for less in the candidate.{}", format_number(chosen),
                              format_number(shrunk), lacking));
  demand.notes.push_back(general_note(
      "same_run_times",
      "Run times are taken not to change.{} Each job is sized with hindsight, so this is the most that better requests "
      "could do.",
      sizing.cpus ? " CPUs go by a job's mean use, so one that needs more in bursts would really run longer." : ""));
}

}  // namespace fairledger
