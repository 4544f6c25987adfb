#include "ledger/usage/efficiency/recurring_jobs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include "allocator/resource_names.h"

namespace fairledger {
namespace {

// What one run needed, in seconds, cpus, MB on each node and GPUs. It is infinite where the run met that limit.
enum Need : std::uint8_t { of_time, of_cpus, of_mem, of_gpus, need_count };
using Needs = std::array<std::optional<double>, need_count>;

constexpr double covered_part = 0.95;
constexpr double room_to_spare = 1.2;

double units_in(Amount amount) { return Fraction::of(amount, Amount::units(1)).approximate(); }

Name without_numbers(std::string_view name) {
  std::string stem;
  for (const char c : name) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !stem.ends_with('#')) {
      stem += is_digit ? '#' : c;
    }
  }
  return Name(stem);
}

RecurringJob request_of(const ObservedJob& job) {
  const auto asked = [&](const Kind& kind) {
    const Amount amount = job.details.requested[kind].is_zero() ? job.resources[kind] : job.details.requested[kind];
    return amount.is_zero() ? std::nullopt : std::optional(amount);
  };
  RecurringJob kind{.name = without_numbers(job.details.name.text()),
                    .partition = job.details.partition,
                    .nodes = std::max<std::int64_t>(job.details.other[nodes_kind()] / Amount::units(1), 1),
                    .asked = {job.time_limit, asked(Kind::cpus()), asked(Kind::mem()), asked(Kind::gpus())}};
  if (kind.asked.mem) {
    kind.asked.mem = Fraction{1, kind.nodes}.rounded_up(*kind.asked.mem);
  }
  return kind;
}

Needs needs_of(const ObservedJob& job, Duration awake, std::int64_t nodes) {
  const MeasuredUse& use = job.details.measured;
  const double seconds = std::chrono::duration<double>(awake).count();
  Needs needs{seconds};
  if (use.cpu_seconds && seconds > 0) {
    needs[of_cpus] = units_in(*use.cpu_seconds) / seconds;
  }
  if (use.mem_peak) {
    needs[of_mem] = units_in(*use.mem_peak) / static_cast<double>(nodes);
  }
  if (use.gpu_utilization) {
    needs[of_gpus] = units_in(*use.gpu_utilization) * units_in(job.resources[Kind::gpus()]);
  }
  return needs;
}

RecurringJob::Size size_of(const Needs& needs) {
  const auto is_known = [&](Need need) { return needs.at(need) && std::isfinite(*needs.at(need)); };
  const auto amount = [&](Need need) {
    return is_known(need) ? std::optional(Amount::thousandths(std::llround(1000 * needs.at(need).value())))
                          : std::nullopt;
  };
  return {is_known(of_time) ? std::optional(Duration(std::llround(1e6 * needs[of_time].value()))) : std::nullopt,
          amount(of_cpus), amount(of_mem), amount(of_gpus)};
}

// The needs of some runs, each kind in rising order.
class NeedRanks {
 public:
  explicit NeedRanks(const std::vector<Needs>& runs) : runs_(runs) {
    for (std::size_t need = 0; need < need_count; ++need) {
      for (const Needs& run : runs) {
        if (const std::optional<double>& value = run.at(need)) {
          sorted_.at(need).push_back(*value);
        }
      }
      std::ranges::sort(sorted_.at(need));
    }
  }

  // A kind that fewer runs than `fewest` show is left out.
  Needs at(double part, std::size_t fewest = 1) const {
    Needs needs;
    for (std::size_t need = 0; need < need_count; ++need) {
      if (const std::vector<double>& all = sorted_.at(need); all.size() >= fewest) {
        needs.at(need) =
            all[static_cast<std::size_t>(std::max(1.0, std::ceil(part * static_cast<double>(all.size()) - 1e-9))) - 1];
      }
    }
    return needs;
  }

  // The longest runs need not be the largest, so each part may have to cover more than all do together.
  Needs covering() const {
    constexpr int steps = 10;
    for (int step = 0;; ++step) {
      const Needs bounds = at(covered_part + (1 - covered_part) * step / steps, RecurringJob::fewest_runs);
      const auto covered = std::ranges::count_if(runs_, [&](const Needs& run) {
        return std::ranges::equal(run, bounds,
                                  [](const auto& value, const auto& bound) { return !bound || value <= bound; });
      });
      if (step == steps || static_cast<double>(covered) >= covered_part * static_cast<double>(runs_.size())) {
        return bounds;
      }
    }
  }

 private:
  const std::vector<Needs>& runs_;
  std::array<std::vector<double>, need_count> sorted_;
};

// In the round figures that people type, and never more than was asked for.
RecurringJob::Size with_room(Needs needs, const RecurringJob& kind) {
  const auto round_up = [&](Need need, double small_step, double large_step) {
    if (std::optional<double>& value = needs.at(need)) {
      const double step = *value * room_to_spare < 10 * large_step ? small_step : large_step;
      value = std::max(step, std::ceil(*value * room_to_spare / step) * step);
    }
  };
  round_up(of_time, 60, 600);
  round_up(of_cpus, 1, 1);
  round_up(of_mem, 100, 1024);
  // A mean does not say how many GPUs a program can do without, nor how to spread tasks over nodes.
  needs[of_gpus].reset();
  needs[of_cpus] = kind.nodes == 1 ? needs[of_cpus] : std::nullopt;
  RecurringJob::Size size = size_of(needs);
  const auto keep_within = [](auto& value, const auto& asked) {
    value = value && asked ? std::min(value, asked) : value;
  };
  keep_within(size.time, kind.asked.time);
  keep_within(size.cpus, kind.asked.cpus);
  keep_within(size.mem, kind.asked.mem);
  return size;
}

struct RunsOfKind {
  // One that failed or was cancelled does not show what a whole run needs.
  void add(const ObservedJob& job) {
    const Duration awake = job.end.value() - job.start.value() - job.suspended;
    const std::string_view state = job.details.state.text();
    Needs needs = needs_of(job, awake, kind.nodes);
    ++kind.jobs;
    used.push_back(needs);
    if (const std::optional<Amount>& busy = job.details.measured.cpu_seconds) {
      kind.idle_cpus += std::max(AmountTime(), AmountTime::of(kind.asked.cpus.value_or(Amount()), awake) -
                                                   AmountTime::of(*busy, std::chrono::seconds(1)));
    }
    if (state == "TIMEOUT") {
      ++kind.timed_out;
      needs[of_time] = HUGE_VAL;
    } else if (state == "OUT_OF_MEMORY") {
      ++kind.out_of_memory;
      needs = {std::nullopt, std::nullopt, HUGE_VAL};
    } else if (!state.empty() && state != "COMPLETED" && state != "SUCCEEDED") {
      return;
    }
    needed.push_back(needs);
  }

  RecurringJob finish() {
    const NeedRanks ranks(used);
    kind.runs = needed.size();
    kind.median = size_of(ranks.at(0.5));
    kind.most = size_of(ranks.at(1));
    kind.enough = with_room(NeedRanks(needed).covering(), kind);
    return kind;
  }

  RecurringJob kind;
  std::vector<Needs> used;
  std::vector<Needs> needed;
};

}  // namespace

std::vector<std::string> RecurringJob::sbatch_options() const {
  std::vector<std::string> options;
  if (enough.time && enough.time != asked.time) {
    const std::int64_t minutes = *enough.time / std::chrono::minutes(1);
    options.push_back(fmt::format("--time={}{:02}:{:02}:00", minutes < 1440 ? "" : fmt::format("{}-", minutes / 1440),
                                  minutes / 60 % 24, minutes % 60));
  }
  if (enough.cpus && enough.cpus != asked.cpus) {
    options.push_back(fmt::format("--ntasks=1 --cpus-per-task={}", *enough.cpus / Amount::units(1)));
  }
  if (enough.mem && enough.mem != asked.mem) {
    const std::int64_t megabytes = enough.mem->rounded_up_to_unit() / Amount::units(1);
    options.push_back(megabytes % 1024 == 0 ? fmt::format("--mem={}G", megabytes / 1024)
                                            : fmt::format("--mem={}M", megabytes));
  }
  return options;
}

std::vector<RecurringJob> recurring_jobs(const RecordedUse& use, const UsageQuery& query, const Period& period,
                                         const Progress& progress) {
  using Size = std::optional<Amount>;
  std::map<std::tuple<Name, Name, std::int64_t, std::optional<Duration>, Size, Size, Size>, RunsOfKind> by_request;
  const QueryFilter filter(query, use.paths_of(query.role));
  const auto add = [&](const ObservedJob& job) {
    if (job.start && job.end && !job.from_kubernetes && !Period{*job.start, *job.end}.clipped_to(period).empty() &&
        filter.takes({job.user, job.role}, {job.details.partition, job.details.qos})) {
      const RecurringJob kind = request_of(job);
      const auto& [time, cpus, mem, gpus] = kind.asked;
      by_request.try_emplace({kind.name, kind.partition, kind.nodes, time, cpus, mem, gpus}, RunsOfKind{kind})
          .first->second.add(job);
    }
  };
  use.history()->for_each_job(period, add, progress);
  std::vector<RecurringJob> kinds;
  kinds.reserve(by_request.size());
  for (auto& [request, runs] : by_request) {
    kinds.push_back(runs.finish());
  }
  std::ranges::stable_sort(kinds, std::greater(),
                           [](const RecurringJob& kind) { return std::pair(kind.idle_cpus, kind.jobs); });
  return kinds;
}

}  // namespace fairledger
