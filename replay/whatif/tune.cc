#include "replay/tune.h"

#include <cmath>
#include <random>
#include <set>

#include "allocator/role_path.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/known_names.h"
#include "ledger/os/parallel.h"
#include "replay/nothing_recorded.h"
#include "replay/whatif/trials.h"
#include "replay/whatif/variations.h"

namespace fairledger {
namespace {

using Choice = std::vector<std::size_t>;  // of a value, for each variation

struct Try {
  Choice choice;
  std::vector<std::string> values;
  Trials::Result result;
  bool does_harm = false;
};

// Splits the progress into stages. Their sizes are in runs over the search's period.
class Stages {
 public:
  Stages(const Progress& progress, double in_all) : progress_(progress), left_(in_all) {}

  Progress next(double size) {
    const double from = done_;
    done_ += (1 - done_) * size / std::max(left_, size);
    left_ -= size;
    return part_of(progress_, from, done_);
  }
  // Work that was expected turns out not to be needed.
  void skip(double size) { left_ -= size; }

 private:
  const Progress& progress_;
  double left_;
  double done_ = 0;
};

// A part of the period must have about so many jobs to say anything.
constexpr std::size_t least_jobs_of_a_part = 2000;
constexpr std::size_t fewest_parts = 4;
constexpr std::size_t most_parts = 8;
constexpr std::uint64_t least_tries_to_screen = 15;
constexpr double size_of_a_part = 0.3;  // it is the busiest
constexpr double part_kept = 0.25;

// Runs tries on the busiest part of the period first, and keeps the best quarter of all so far, with those that tie.
class Screen {
 public:
  Screen(Demand demand, const TuneQuery& query, const Progress& progress)
      : demand_(std::move(demand)), query_(query), trials_(demand_, query, progress) {}

  // Takes out the hopeless ones.
  void sift(std::vector<Try>& tries, const Progress& progress) {
    in_parallel(tries.size(), query_.threads, progress, [&](std::size_t index, const Progress& part) {
      Try& each = tries[index];
      each.result = trials_.run(each.values, 0, Trials::Shortfall::if_it_is_the_goal, part);
      each.does_harm = !trials_.harm_of(each.result, trials_.baseline()).empty();
    });
    std::ranges::transform(tries, std::back_inserter(so_far_),
                           [](const Try& each) { return std::pair(each.does_harm, each.result.figure); });
    std::ranges::sort(so_far_);
    const auto bound = so_far_[static_cast<std::size_t>(static_cast<double>(so_far_.size()) * part_kept)];

    std::erase_if(tries, [&](const Try& each) { return std::pair(each.does_harm, each.result.figure) > bound; });
  }

 private:
  Demand demand_;
  const TuneQuery& query_;
  Trials trials_;
  std::vector<std::pair<bool, double>> so_far_;
};

// Tries all if it may. Otherwise half of the tries are at random, and the rest lie near the best so far.
class Search {
 public:
  explicit Search(const TuneQuery& query) : query_(query), random_(query.seed) {
    for (const Variation& variation : query.variations) {
      combinations_ = std::min(combinations_ * variation.values.size(), query.tries + 1);
    }
  }

  std::uint64_t size() const { return std::min(combinations_, query_.tries); }

  // Those that pass the screen, if there is one. The best first.
  std::vector<Try> run(const Trials& trials, Screen* screen, Stages& stages) {
    constexpr std::uint64_t tries_in_a_round = 32;  // fixed, so that the number of cores changes nothing
    while (seen_.size() < size()) {
      const std::uint64_t first_round = combinations_ == size() ? size() : (size() + 1) / 2;
      const std::size_t count = seen_.empty() ? first_round : std::min(tries_in_a_round, size() - seen_.size());
      std::vector<Try> round;
      std::generate_n(std::back_inserter(round), count, [&] { return new_try(tries_.size()); });
      if (screen != nullptr) {
        screen->sift(round, stages.next(static_cast<double>(count) * size_of_a_part));
        stages.skip(static_cast<double>(count) * part_kept - static_cast<double>(round.size()));
      }
      in_parallel(round.size(), query_.threads, stages.next(static_cast<double>(round.size())),
                  [&](std::size_t index, const Progress& part) {
                    Try& each = round[index];
                    each.result = trials.run(each.values, 0, Trials::Shortfall::always, part);
                    each.does_harm = !trials.harm_of(each.result, trials.baseline()).empty();
                  });
      std::ranges::move(round, std::back_inserter(tries_));
      std::ranges::sort(tries_, {},
                        [](const Try& each) { return std::tie(each.does_harm, each.result.figure, each.choice); });
    }
    return std::move(tries_);
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }

  Try new_try(std::size_t ranked) {
    constexpr std::size_t best_few = 4;
    constexpr int most_attempts_nearby = 20;
    Choice choice(query_.variations.size());
    for (int attempt = 0; attempt == 0 || !seen_.insert(choice).second; ++attempt) {
      if (ranked > 0 && attempt < most_attempts_nearby) {
        choice = tries_[below(std::min(ranked, best_few))].choice;
        const std::size_t key = below(choice.size());
        const std::size_t moved = std::max<std::size_t>(choice[key] + below(7), 3) - 3;
        choice[key] = std::min(moved, query_.variations[key].values.size() - 1);
      } else {
        std::ranges::transform(query_.variations, choice.begin(),
                               [&](const Variation& each) { return below(each.values.size()); });
      }
    }
    Try made{choice};
    for (std::size_t key = 0; key < choice.size(); ++key) {
      made.values.push_back(query_.variations[key].values[choice[key]]);
    }
    return made;
  }

  const TuneQuery& query_;
  std::mt19937_64 random_;          // its output, unlike a distribution's, is the same everywhere
  std::uint64_t combinations_ = 1;  // counted only up to one more than the tries
  std::set<Choice> seen_;
  std::vector<Try> tries_;
};

// One run can be lucky, so the best few are run again, and their means decide.
void choose(const std::vector<Try>& tries, const Trials& trials, std::size_t finalists, Stages& stages,
            TuneReport& report) {
  report.search = trials.repeat({}, {}).part;
  for (std::size_t index = 0; index < std::min(tries.size(), finalists); ++index) {
    const Progress progress = stages.next(Trials::repeats);
    if (const Try& each = tries[index]; !each.does_harm && each.result.figure < trials.baseline().figure) {
      if (const Trials::Repeated again = trials.repeat(each.values, progress);
          again.harm.empty() && again.part.after < report.search.after) {
        report.best = each.values;
        report.search = again.part;
      } else if (!again.harm.empty() && again.part.after < again.part.before && !report.barred) {
        report.barred = {each.values, again.part.before, again.part.after, again.harm,
                         again.part.candidate.is_unfit_beside(again.part.baseline)};
      }
    }
  }
}

// Two thirds of the way from the first arrival to the last.
Instant split_of(const Journal& journal, const ReplayQuery& query) {
  const Demand demand =
      demand_for(journal, {.period = query.period, .zone = query.zone, .assumptions = query.assumptions});
  const Instant first = std::max(demand.jobs.front().arrival, query.period.from);
  const Instant split = std::chrono::floor<std::chrono::seconds>(first + (demand.jobs.back().arrival - first) / 3 * 2);
  if (split <= first) {
    throw NothingRecorded("all jobs arrive at once, so none can be kept back to judge a choice on");
  }
  return split;
}

void check_role_has_jobs(const Demand& demand, const RoleId& role, std::string_view part) {
  const auto is_of_role = [&](const JobRow& job) { return is_within(job.spec->declared.role.text(), role.text()); };
  if (!role.empty() && std::ranges::none_of(demand.jobs, is_of_role)) {
    refuse("{} has no job in the {} of the period", quote(role), part);
  }
}

}  // namespace

TuneReport tune(const Journal& journal, const TuneQuery& asked, const Progress& progress) {
  TuneQuery query = asked;
  query.role = asked.role.empty() ? asked.role : known_names(journal).role_named(asked.role);
  TuneReport report{.goal = query.goal, .role = query.role, .split = split_of(journal, query.replay)};
  const std::vector<Scenario> samples = sample_scenarios(query.replay.candidate, query.variations);
  ReplayQuery earlier = query.replay;
  ReplayQuery later = query.replay;
  earlier.period.to = report.split;
  later.period.from = report.split;
  const Demand searched = demand_for(journal, earlier, {}, samples);
  const Demand held_out = demand_for(journal, later, {}, samples);
  check_role_has_jobs(searched, query.role, "first two thirds");
  check_role_has_jobs(held_out, query.role, "last third");

  Search search(query);
  const std::size_t parts = std::min(searched.jobs.size() / least_jobs_of_a_part, most_parts);
  const bool screens = search.size() >= least_tries_to_screen && parts >= fewest_parts;
  const std::size_t finalists = screens ? 3 : 5;  // those that pass a screen have done well twice

  const double of_tries = static_cast<double>(search.size()) * (screens ? size_of_a_part + part_kept : 1);
  Stages stages(progress,
                of_tries + Trials::repeats * (2 + static_cast<double>(finalists) + (screens ? size_of_a_part : 0)));
  const Trials trials(searched, query, stages.next(Trials::repeats));
  std::optional<Screen> screen;
  if (screens) {
    ReplayQuery part = earlier;
    report.screened_on = part.period = trials.busiest_part(parts).clipped_to(earlier.period);
    screen.emplace(demand_for(journal, part, {}, samples), query, stages.next(Trials::repeats * size_of_a_part));
  }
  const std::vector<Try> tries = search.run(trials, screen ? &*screen : nullptr, stages);
  report.dropped = search.size() - tries.size();
  choose(tries, trials, finalists, stages, report);
  const Trials later_trials(held_out, query, stages.next(Trials::repeats / 2.0));
  const Trials::Repeated judged = later_trials.repeat(report.best, stages.next(Trials::repeats / 2.0));
  report.holdout = judged.part;
  report.doubt = judged.harm;
  report.confirmed = !report.best.empty() && judged.is_beyond_noise && judged.harm.empty();

  report.resource = trials.resource();
  report.fidelity = trials.fidelity();
  report.policy = ClusterConfig::before(searched.config_changes).policy();
  report.is_slurms = uses_slurms_scheduler(searched.config_changes);
  report.tries = sweep_without_rows(journal, earlier, query.variations, searched);
  report.tries.baseline = trials.baseline().outcome;
  for (const Try& each : tries) {
    report.tries.rows.push_back({report.tries.rows.size(), each.values, each.result.outcome});
    report.ruled_out += each.does_harm ? 1 : 0;
  }
  if (const auto best = std::ranges::find_if(tries, &Try::does_harm);
      best != tries.end() && best->result.figure < trials.baseline().figure) {
    report.barred = {best->values, trials.baseline().figure, best->result.figure,
                     trials.harm_of(best->result, trials.baseline()),
                     best->result.outcome.is_unfit_beside(trials.baseline().outcome)};
  }
  add_note_on_shortfalls(report.tries);
  mark_unbeaten(report.tries);
  return report;
}

}  // namespace fairledger
