#include "replay/tune.h"

#include <cmath>
#include <random>
#include <set>

#include "allocator/role_path.h"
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

// Tries all if it may. Otherwise half of the tries are at random, and the rest lie near the best so far.
class Search {
 public:
  Search(const TuneQuery& query, const Trials& trials) : query_(query), trials_(trials), random_(query.seed) {
    for (const Variation& variation : query.variations) {
      combinations_ = std::min(combinations_ * variation.values.size(), query.tries + 1);
    }
  }

  // The best first.
  std::vector<Try> run(const Progress& progress) {
    constexpr std::uint64_t tries_in_a_round = 32;  // fixed, so that the number of cores changes nothing
    const std::uint64_t in_all = std::min(combinations_, query_.tries);
    while (tries_.size() < in_all) {
      const std::size_t done = tries_.size();
      const std::uint64_t first_round = combinations_ == in_all ? in_all : (in_all + 1) / 2;
      const std::size_t count = done == 0 ? first_round : std::min(tries_in_a_round, in_all - done);
      std::generate_n(std::back_inserter(tries_), count, [&] { return new_try(done); });
      const auto report = [&](double part) {
        progress((static_cast<double>(done) + part * static_cast<double>(count)) / static_cast<double>(in_all));
      };
      in_parallel(count, query_.threads, progress ? report : Progress(),
                  [&](std::size_t index, const Progress& /*part*/) {
                    Try& each = tries_[done + index];
                    each.result = trials_.run(each.values);
                    each.does_harm = !trials_.harm_of(each.result, trials_.baseline()).empty();
                  });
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
  const Trials& trials_;
  std::mt19937_64 random_;          // its output, unlike a distribution's, is the same everywhere
  std::uint64_t combinations_ = 1;  // counted only up to one more than the tries
  std::set<Choice> seen_;
  std::vector<Try> tries_;
};

// One run can be lucky, so the best few are run again, and their means decide.
void choose(const std::vector<Try>& tries, const Trials& trials, TuneReport& report) {
  constexpr std::size_t finalists = 5;
  report.search = trials.repeat({}).part;
  for (std::size_t index = 0; index < std::min(tries.size(), finalists); ++index) {
    if (const Try& each = tries[index]; !each.does_harm && each.result.figure < trials.baseline().figure) {
      if (const Trials::Repeated again = trials.repeat(each.values);
          again.harm.empty() && again.part.after < report.search.after) {
        report.best = each.values;
        report.search = again.part;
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
    refuse("role {} has no job in the {} of the period", quote(role), part);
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

  const Trials trials(searched, query, {});
  const std::vector<Try> tries = Search(query, trials).run(progress);
  choose(tries, trials, report);
  const Trials::Repeated judged = Trials(held_out, query, {}).repeat(report.best);
  report.holdout = judged.part;
  report.doubt = judged.harm;
  report.confirmed = !report.best.empty() && judged.is_beyond_noise && judged.harm.empty();

  report.resource = trials.resource();
  report.fidelity = trials.fidelity();
  report.is_slurms = uses_slurms_scheduler(searched.config_changes);
  report.tries = sweep_without_rows(journal, earlier, query.variations, searched);
  report.tries.baseline = trials.baseline().outcome;
  for (const Try& each : tries) {
    report.tries.rows.push_back({report.tries.rows.size(), each.values, each.result.outcome});
    report.ruled_out += each.does_harm ? 1 : 0;
  }
  mark_unbeaten(report.tries.rows);
  return report;
}

}  // namespace fairledger
