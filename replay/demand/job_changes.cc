#include "replay/demand/job_changes.h"

#include <fmt/format.h>

#include <random>
#include <span>

#include "allocator/resource_text.h"
#include "allocator/site/rules/rules.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"
#include "ledger/text/time_text.h"
#include "replay/demand/demand.h"
#include "replay/demand/scenario.h"

namespace fairledger {
namespace {

// By its whole path, or by the name of any account on that.
bool is_in_account(const RoleId& role, const Name& account) {
  return fmt::format("/{}/", lowercase(role.text())).find(fmt::format("/{}/", lowercase(account.text()))) !=
         std::string::npos;
}

Route::Condition condition_in(std::string_view text) {
  using enum Route::Subject;
  constexpr std::array<std::string_view, 9> subjects{"time_limit", "cpus", "gpus",      "mem", "nodes",
                                                     "account",    "user", "partition", "qos"};
  const std::size_t from = std::min(text.find_first_of("<=>!"), text.size());
  const std::size_t to = std::min(text.find_first_not_of("<=>!", from), text.size());
  const std::string_view sign = text.substr(from, to - from);
  const std::string_view value = trim(text.substr(to));
  const auto* const subject = std::ranges::find(subjects, lowercase(trim(text.substr(0, from))));
  if (subject == subjects.end() || value.empty() || std::ranges::count(split("< <= = == != >= >", " "), sign) == 0) {
    refuse("{} is no condition such as time_limit<=2h or account=physics; it may be on {}", quote(text),
           fmt::join(subjects, ", "));
  }
  Route::Condition condition{static_cast<Route::Subject>(subject - subjects.begin()), sign[0] == '<' || sign[0] == '!',
                             sign.ends_with('=') && sign[0] != '!', sign[0] == '>' || sign[0] == '!'};
  if (condition.subject == time_limit) {
    const bool is_as_in_slurm = value.find_first_not_of("0123456789-:") == std::string_view::npos;
    condition.bound = (is_as_in_slurm ? slurm::parse_time(value) : parse_duration(value)).count();
  } else if (condition.subject < account) {
    condition.bound = parse_amount(Kind(*subject), value).thousandths();
  } else if (condition.takes_less != condition.takes_more) {
    refuse("{}: a name goes with = or !=", quote(text));
  }
  condition.name = Name(value);
  return condition;
}

std::strong_ordering compared(const Route::Condition& condition, const JobSubmitted& job, const UserId& owner) {
  using enum Route::Subject;
  const auto amount_of = [&](const Kind& kind) {
    return (job.resources[kind] * job.tasks).rounded_up_to_unit().thousandths() <=> condition.bound;
  };
  const auto is_it = [&](std::string_view name) { return lowercase(name) == lowercase(condition.name.text()); };
  bool has_name = false;
  switch (condition.subject) {
    case time_limit:
      return job.time_limit.value_or(Duration::max()).count() <=> condition.bound;
    case cpus:
      return amount_of(Kind::cpus());
    case gpus:
      return amount_of(Kind::gpus());
    case mem:
      return amount_of(Kind::mem());
    case nodes:
      return Amount::units(std::max<TaskCount>(job.nodes, 1)).thousandths() <=> condition.bound;
    case account:
      has_name = is_in_account(job.role, condition.name);
      break;
    case partition:
      has_name = std::ranges::any_of(split(job.partition.text(), ","), is_it);
      break;
    default:
      has_name = is_it(condition.subject == qos ? job.qos.text() : owner.text());
  }
  return has_name ? std::strong_ordering::equal : std::strong_ordering::greater;
}

// The jobs of an array go together, since its limit is on them all.
std::vector<JobIndex> shuffled_jobs(const JobTable& jobs, const std::vector<JobIndex>& indexes) {
  std::vector<std::vector<JobIndex>> groups;
  absl::flat_hash_map<JobId, std::size_t> of_array;
  for (const JobIndex index : indexes) {
    const JobOptions& options = jobs[index].spec->declared.options;
    const std::size_t place =
        options.array_limit == 0 ? groups.size() : of_array.try_emplace(options.array, groups.size()).first->second;
    groups.resize(std::max(groups.size(), place + 1));
    groups[place].push_back(index);
  }
  std::mt19937_64 random(groups.size());  // its output, unlike std::shuffle's, is the same everywhere
  for (std::size_t left = groups.size(); left > 1; --left) {
    std::swap(groups[left - 1], groups[random() % left]);
  }
  std::vector<JobIndex> shuffled;
  std::ranges::for_each(groups,
                        [&](const auto& group) { shuffled.insert(shuffled.end(), group.begin(), group.end()); });
  return shuffled;
}

// Adds rows that are absent from the record, and marks those that the changed demand lacks.
class JobSampler {
 public:
  explicit JobSampler(Demand& demand) : demand_(demand), jobs_(demand.jobs) {
    for (std::size_t chain = 0; chain < demand.chains.size(); ++chain) {
      std::ranges::for_each(demand.chains[chain].after, [&](const JobId& job) { chain_of_[job] = chain; });
    }
  }

  void sample(const std::vector<JobIndex>& indexes, Fraction part) {
    const std::int64_t wanted = (2 * std::ssize(indexes) * part.numerator + part.denominator) / (2 * part.denominator);
    std::int64_t left = std::abs(wanted - std::ssize(indexes));
    const std::vector<JobIndex> shuffled = shuffled_jobs(jobs_, indexes);
    for (int copy = 1; left > 0; ++copy) {
      for (const JobIndex index :
           std::span(shuffled).first(std::min(shuffled.size(), static_cast<std::size_t>(left)))) {
        wanted > std::ssize(indexes) ? repeat(index, copy) : void(jobs_[index].is_absent = true);
      }
      left -= std::ssize(indexes);
    }
  }

 private:
  void repeat(JobIndex index, int copy) {
    const auto name_of = [&](const JobId& id) { return JobId(derived_name(id.text(), fmt::format("+copy{}", copy))); };
    JobRow row = jobs_[index];
    if (row.is_chained) {
      demand_.chains[chain_of_.at(row.id)].after.push_back(name_of(row.id));
    }
    row.id = name_of(row.id);
    row.recorded.is_absent = true;
    if (const JobId array = row.spec->declared.options.array; !array.empty()) {
      jobs_.change_spec(row, [&](JobSpec& spec) { spec.declared.options.array = name_of(array); });
    }
    jobs_.push_back(std::move(row));
  }

  Demand& demand_;
  JobTable& jobs_;
  absl::flat_hash_map<JobId, std::size_t> chain_of_;
};

void grow(Demand& demand, std::vector<Growth> growths) {
  std::ranges::stable_partition(growths, [](const Growth& growth) { return !growth.account.empty(); });
  std::vector<std::vector<JobIndex>> of_each(growths.size());
  for (JobIndex index = 0; index < demand.jobs.size(); ++index) {
    const JobSpec& spec = *demand.jobs[index].spec;
    const auto growth = std::ranges::find_if(growths, [&](const Growth& each) {
      return each.account.empty() || is_in_account(spec.declared.role, each.account);
    });
    if (growth != growths.end() && spec.has_wait()) {
      of_each[static_cast<std::size_t>(growth - growths.begin())].push_back(index);
    }
  }
  JobSampler sampler(demand);
  for (std::size_t index = 0; index < growths.size(); ++index) {
    if (of_each[index].empty()) {
      refuse("--demand {}: no job of this period is in that account, or an earlier --demand has them all",
             quote(growths[index].text));
    }
    sampler.sample(of_each[index], growths[index].part);
  }
  demand.jobs.sort_by_arrival();
}

void route(JobTable& jobs, const std::vector<Route>& routes, const Policy& policy, Demand& demand) {
  for (const Route& each : routes) {
    if (policy.slurm == nullptr || !policy.slurm->partitions.contains(each.partition)) {
      refuse("--route: {} has no partition {}; make it with --set slurm.partition.NAME.Nodes=NODES",
             policy.slurm == nullptr ? "a scheduler other than Slurm's" : "the candidate",
             quote(each.partition.text()));
    }
  }
  std::vector<std::uint64_t> counts(routes.size());
  for (JobRow& job : jobs) {
    const auto first =
        std::ranges::find_if(routes, [&](const Route& each) { return each.takes(job.spec->declared, job.spec->user); });
    if (first != routes.end() && !job.is_absent) {
      ++counts[static_cast<std::size_t>(first - routes.begin())];
      jobs.change_spec(job, [&](JobSpec& spec) { spec.declared.partition = first->partition; });
    }
  }
  for (std::size_t index = 0; index < routes.size(); ++index) {
    (counts[index] == 0 ? demand.caveats : demand.notes)
        .push_back(private_note(counts[index] == 0 ? "no_effect" : "routed", "Jobs that take the route {}: {}.",
                                quote(routes[index].text), counts[index]));
  }
}

}  // namespace

Route Route::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  Route route{std::string(text), {}, Name(colon == std::string_view::npos ? "" : trim(text.substr(colon + 1)))};
  for (const std::string_view condition : split(text.substr(0, colon), ",&")) {
    route.conditions.push_back(condition_in(condition));
  }
  if (route.partition.empty() || route.conditions.empty()) {
    refuse("expected CONDITIONS:PARTITION, as in time_limit<=2h:short, not {}", quote(text));
  }
  return route;
}

bool Route::takes(const JobSubmitted& job, const UserId& user) const {
  return std::ranges::all_of(conditions, [&](const Condition& condition) {
    const std::strong_ordering order = compared(condition, job, user);
    return std::is_lt(order) ? condition.takes_less
                             : (std::is_eq(order) ? condition.takes_equal : condition.takes_more);
  });
}

Growth Growth::parse(std::string_view text) {
  constexpr std::int64_t whole = 10'000;
  const std::size_t mark = text.find_last_of("=:");
  const std::string_view percent = trim(text.substr(mark + 1));
  const std::optional<Int128> part = percent.ends_with('%') && !percent.starts_with('+')
                                         ? parse_decimal(trim(percent.substr(0, percent.size() - 1)), 2)
                                         : std::nullopt;
  if (!part || *part < 0 || *part > Int128{10} * whole) {
    refuse("expected a part of the recorded jobs from 0% to 1000%, as in 130% or physics=130%, not {}", quote(text));
  }
  return {std::string(text),
          Name(mark == std::string_view::npos ? "" : trim(text.substr(0, mark))),
          {static_cast<std::int64_t>(*part), whole}};
}

void change_jobs(Demand& demand, const Scenario& scenario) {
  if (!scenario.changes_jobs()) {
    return;
  }
  if (!scenario.growths.empty()) {
    grow(demand, scenario.growths);
    demand.notes.push_back(general_note("sampled_demand",
                                        "The candidate repeats, or leaves out, a seeded sample of the recorded jobs. A "
                                        "repeated job arrives with its original, and runs as long."));
  }
  const auto changed = std::make_shared<Demand>(demand);
  if (!scenario.right_sizing.empty()) {
    right_size(scenario.right_sizing, *changed, demand);
  }
  route(changed->jobs, scenario.routes,
        Policy::from(ClusterConfig::before(config_changes_under(demand.config_changes, scenario)).policy()), demand);
  std::ranges::for_each(demand.jobs, [](JobRow& job) { job.is_absent = job.recorded.is_absent; });
  demand.changed = changed;
}

std::shared_ptr<const Demand> without_slurms_options(const Demand& demand) {
  const auto is_changed = [](const JobRow& job) {
    return !job.spec->given.empty() || job.spec->declared.options.array_limit > 0;
  };
  if (std::ranges::none_of(demand.jobs, is_changed)) {
    return nullptr;
  }
  const auto changed = std::make_shared<Demand>(demand);
  for (JobRow& job : changed->jobs) {
    if (job.spec->declared.options.array_limit > 0) {
      job.held_until = std::max(job.held_until, job.recorded.eligible);
    }
    if (!job.spec->given.empty()) {
      changed->jobs.change_spec(job, [](JobSpec& spec) { spec.declared.resources = spec.given; });
    }
  }
  return changed;
}

}  // namespace fairledger
