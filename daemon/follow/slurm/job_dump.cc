#include "daemon/follow/slurm/job_dump.h"

#include <fmt/format.h>

#include "allocator/text.h"
#include "daemon/follow/slurm/sacct_query.h"

namespace fairledger::slurm {
namespace {

class JobDump {
 public:
  JobDump(const SlurmCommands& commands, const Controller& controller, std::filesystem::path folder)
      : query_(commands, controller.cluster), widest_(controller.widest_query), folder_(std::move(folder)) {}

  // From the newest back, since it is not known where the history begins. A piece grows where there are few jobs.
  void fetch_period(const Period& period, bool is_open_ended, const Progress& progress) {
    constexpr std::uint64_t few_rows = 20'000;
    constexpr std::uint64_t many_rows = 200'000;
    // In narrow pieces, the way back to 1970 would take thousands of queries.
    constexpr Duration longest_silence = std::chrono::years(1);
    Duration length = std::chrono::days(1);
    for (Instant to = period.to, last_job = to; to > period.from;) {
      length = std::min(length, widest_);
      const Instant from = std::max(to - length, period.from);
      const std::optional<std::uint64_t> rows = fetch_piece({from, to});
      if (!rows) {
        continue;
      }
      to = from;
      last_job = rows == 0U ? last_job : from;
      if (is_open_ended && length == widest_ && last_job - to > longest_silence) {
        break;
      }
      if (rows == 0U || (rows < few_rows && length < std::chrono::days(16))) {
        length *= 2;
      } else if (rows > many_rows) {
        length = std::clamp<Duration>(length / 2, std::chrono::hours(3), std::chrono::days(1));
      }
      if (progress) {
        progress(std::chrono::duration<double>(period.to - to) / period.length());
      }
    }
  }

  // Those that no piece has had, and that ended `since` then or have not.
  void fetch_numbers(std::set<JobNumber> numbers, Instant since) {
    std::ranges::for_each(seen_, [&](JobNumber number) { numbers.erase(number); });
    for (SlurmCommands::Words choice : SacctQuery::choices_of(numbers)) {
      choice.insert(choice.end(), {"-S", command_time(since)});
      fetch(choice, {.from = since});
    }
  }

  // sacct shows only the steps that ran in the period that it is asked for. So runs that reach beyond theirs are asked
  // for again, whole.
  void fetch_cut_runs() {
    const Instant since = cut_since_;
    for (SlurmCommands::Words choice : SacctQuery::choices_of(std::exchange(cut_, {}))) {
      choice.insert(choice.end(), {"-S", command_time(since)});
      fetch(choice, {});
    }
  }

  const std::vector<JobNumber>& seen() const { return seen_; }

 private:
  // Nothing if slurmdbd refuses so wide a piece. The next try is then narrower.
  std::optional<std::uint64_t> fetch_piece(const Period& piece) {
    constexpr Duration narrowest = std::chrono::minutes(1);
    SlurmCommands::Words choice{"-S", command_time(piece.from), "-E", command_time(piece.to)};
    try {
      const std::uint64_t rows = fetch(choice, piece);
      // Without a state, sacct leaves out jobs that were never eligible.
      choice.insert(choice.end(), {"-s", "CA,DL"});
      fetch(choice, {});
      return rows;
    } catch (const QueryTooWide&) {
      if (piece.length() <= narrowest) {
        throw;
      }
      widest_ = std::chrono::floor<std::chrono::seconds>(piece.length() / 2);
      return std::nullopt;
    }
  }

  std::uint64_t fetch(const SlurmCommands::Words& choice, const Period& asked) {
    const std::filesystem::path file = folder_ / fmt::format("sacct-{:05}.psv", files_ + 1);
    const auto [numbers, measured_runs] = query_.run_into(file, choice);
    for (const auto& [number, run] : measured_runs) {
      if (run.from < asked.from || run.to > asked.to) {
        cut_.insert(number);
        cut_since_ = std::min(cut_since_, run.from);
      }
    }
    seen_.insert(seen_.end(), numbers.begin(), numbers.end());
    if (numbers.empty()) {
      std::filesystem::remove(file);
    } else {
      ++files_;
    }
    return numbers.size();
  }

  SacctQuery query_;
  Duration widest_;
  std::filesystem::path folder_;
  std::vector<JobNumber> seen_;
  std::set<JobNumber> cut_;
  Instant cut_since_ = never;
  int files_ = 0;
};

}  // namespace

void dump_jobs(const SlurmCommands& commands, const Controller& controller, const CollectionPlan& plan,
               const std::filesystem::path& folder, const Progress& progress) {
  std::set<JobNumber> wanted = plan.wanted;
  // Held jobs are in no piece.
  const std::string waiting = commands.output_of({"squeue", "-a", "-h", "-t", "PD", "-o", "%A"});
  for (const std::string_view id : split(waiting, "\n")) {
    if (const std::optional<JobNumber> number = job_number_in(id)) {
      wanted.insert(*number);
    }
  }
  JobDump dump(commands, controller, folder);
  dump.fetch_period(plan.jobs, /*is_open_ended=*/plan.period.from == Period().from, progress);
  std::ranges::for_each(plan.second_looks,
                        [&](const Period& period) { dump.fetch_period(period, /*is_open_ended=*/false, {}); });
  if (std::set<JobNumber> known = plan.recent; !known.empty()) {
    std::ranges::copy_if(dump.seen(), std::inserter(known, known.end()),
                         [&](JobNumber number) { return number > *plan.recent.begin(); });
    wanted.merge(missing_numbers(known, plan.turn));
  }
  dump.fetch_numbers(std::move(wanted), plan.wanted_since);
  dump.fetch_cut_runs();
}

}  // namespace fairledger::slurm
