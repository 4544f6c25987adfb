#include "daemon/follow/slurm/job_dump.h"

#include <fmt/format.h>

#include <span>

#include "allocator/text.h"
#include "ledger/import/input.h"

namespace fairledger::slurm {
namespace {

// The name is last, since it may hold a bar. SubmitLine is never asked for.
constexpr std::string_view job_columns =
    "JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,Submit,Eligible,Start,End,Elapsed,Suspended,State,NNodes,"
    "NodeList,ReqTRES,AllocTRES,Timelimit,Priority,Reason,Reservation,JobName";

class JobDump {
 public:
  JobDump(const SlurmCommands& commands, std::string cluster, std::filesystem::path folder,
          std::set<std::string> missing)
      : commands_(commands), cluster_(std::move(cluster)), folder_(std::move(folder)), missing_(std::move(missing)) {}

  // From the newest back, since it is not known where the history begins. A piece grows where there are few jobs.
  void fetch_period(const Period& period, const Progress& progress) {
    constexpr std::uint64_t few_rows = 20'000;
    constexpr std::uint64_t many_rows = 200'000;
    Duration length = std::chrono::days(1);
    for (Instant to = period.to; to > period.from;) {
      const Instant from = std::max(to - length, period.from);
      const SlurmCommands::Words times{"-S", command_time(from), "-E", command_time(to)};
      const std::uint64_t rows = fetch(times);
      // Without a state, sacct leaves out jobs that were never eligible.
      fetch(times, {"-s", "CA,DL"});
      to = from;
      if (rows == 0 || (rows < few_rows && length < std::chrono::days(16))) {
        length *= 2;
      } else if (rows > many_rows) {
        length = std::clamp<Duration>(length / 2, std::chrono::hours(3), std::chrono::days(1));
      }
      if (progress) {
        progress(std::chrono::duration<double>(period.to - to) / period.length());
      }
    }
  }

  // Those that no piece has had. Held jobs are among them.
  void fetch_missing() {
    constexpr std::size_t at_once = 1000;
    const std::vector<std::string> ids(missing_.begin(), missing_.end());
    for (std::size_t first = 0; first < ids.size(); first += at_once) {
      fetch(
          {"-j", fmt::to_string(fmt::join(std::span(ids).subspan(first, std::min(at_once, ids.size() - first)), ","))});
    }
  }

 private:
  std::uint64_t fetch(const SlurmCommands::Words& choice, const SlurmCommands::Words& states = {}) {
    SlurmCommands::Words words{"sacct", "-M", cluster_, "-a", "-X", "-D", "-P", "--noconvert"};
    for (const SlurmCommands::Words& more : {choice, states, {"-o", std::string(job_columns)}}) {
      words.insert(words.end(), more.begin(), more.end());
    }
    const std::filesystem::path file = folder_ / fmt::format("sacct-{:05}.psv", files_ + 1);
    commands_.run_into(file, words);
    const std::uint64_t rows = take_ids_in(file);
    if (rows == 0) {
      std::filesystem::remove(file);
    } else {
      ++files_;
    }
    return rows;
  }

  std::uint64_t take_ids_in(const std::filesystem::path& file) {
    Input input(file);
    if (!input.next_line().value_or("").starts_with("JobID|")) {
      throw Error(Error::Kind::environment, "sacct printed no header; nothing was changed");
    }
    std::uint64_t rows = 0;
    for (; const std::optional<std::string_view> line = input.next_line(); ++rows) {
      const std::string_view rest = line->substr(line->find('|') + 1);
      missing_.erase(std::string(rest.substr(0, rest.find('|'))));
    }
    return rows;
  }

  const SlurmCommands& commands_;
  std::string cluster_;
  std::filesystem::path folder_;
  std::set<std::string> missing_;
  int files_ = 0;
};

}  // namespace

void dump_jobs(const SlurmCommands& commands, const std::string& cluster, const Period& period,
               std::set<std::string> unfinished, const std::filesystem::path& folder, const Progress& progress) {
  const std::string waiting = commands.output_of({"squeue", "-a", "-h", "-t", "PD", "-o", "%A"});
  for (const std::string_view id : split(waiting, "\n")) {
    unfinished.emplace(id);
  }
  std::erase_if(unfinished,
                [](const std::string& id) { return id.find_first_not_of("0123456789") != std::string::npos; });
  JobDump dump(commands, cluster, folder, std::move(unfinished));
  dump.fetch_period(period, progress);
  dump.fetch_missing();
}

}  // namespace fairledger::slurm
