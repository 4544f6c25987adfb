#include "daemon/follow/slurm/collect.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "daemon/follow/slurm/job_dump.h"
#include "daemon/follow/slurm/site_dump.h"
#include "ledger/os/descriptor.h"

namespace fairledger::slurm {
namespace {

// Where the ledger's collections have come to.
struct Resumption {
  std::string cluster;
  std::optional<Instant> until;
  std::set<std::string> unfinished;
};

Resumption resumption_of(const std::filesystem::path& ledger) {
  if (ledger.empty() || !Journal::exists(ledger)) {
    return {};
  }
  const Journal journal = Journal::read(ledger);
  if (journal.opening().kind != HistoryKind::observed) {
    refuse("{} holds the allocator's own history, which never shares a ledger with Slurm's", quote(ledger.native()));
  }
  const ObservedHistory history(journal);
  Resumption resumption{history.cluster()};
  for (const ObservedHistory::Import& import : history.imports()) {
    resumption.until = std::max(resumption.until, import.voided_at ? std::nullopt : import.batch.collected_until);
  }
  history.for_each_row({.from = latest_time + Duration(1)}, [&](RowNumber /*row*/, const ObservedJob& job) {
    if (!job.end && job.from_slurm) {
      resumption.unfinished.emplace(job.job.text());
    }
  });
  return resumption;
}

Collection dump_into(const std::filesystem::path& folder, const CollectOptions& options) {
  // slurmctld hands its records to slurmdbd with some delay.
  constexpr Duration overlap = std::chrono::hours(1);
  // To Slurm's commands, time 0 is no time.
  constexpr Instant earliest{std::chrono::days(2)};
  Resumption resumption = resumption_of(options.ledger);
  const SlurmCommands commands(options.timeout, options.is_wanted);
  const auto [cluster, now] = dump_controller(commands, folder);
  if (!resumption.cluster.empty() && resumption.cluster != cluster) {
    refuse("this Slurm is cluster {}, and the ledger is of {}; a ledger holds one cluster", quote(cluster),
           quote(resumption.cluster));
  }
  Collection collection{cluster, {.to = now}};
  if (options.from) {
    if (*options.from >= now || *options.from < earliest) {
      refuse("--from must lie between 1970 and Slurm's present, which is {}", to_rfc3339(now));
    }
    collection.period.from = std::chrono::floor<std::chrono::seconds>(*options.from);
  }
  Period asked = collection.period.clipped_to({.from = earliest});
  if (!options.from && resumption.until) {
    collection.period.from = std::min(*resumption.until, now);
    asked.from = collection.period.from - overlap;
  }
  dump_site(commands, cluster, asked, folder);
  dump_jobs(commands, cluster, asked, std::move(resumption.unfinished), folder, options.progress);
  Descriptor(folder / "collection.txt", O_WRONLY | O_CREAT | O_CLOEXEC).write(collection.text());
  return collection;
}

class SlurmSource : public follow::LiveSource {
 public:
  explicit SlurmSource(Duration every) : every_(every) {}

  InputFormat format() const override { return InputFormat::sacct; }
  std::string address() const override { return "Slurm"; }
  bool flush() override { return false; }

  // Slurm keeps its own history, so a break leaves no gap, and each collection is a whole import.
  void follow(follow::Recorder& recorder, const std::stop_token& stop) override {
    while (!stop.stop_requested()) {
      const ImportResult result =
          collect({.ledger = recorder.ledger(), .is_wanted = [&] { return !stop.stop_requested(); }});
      spdlog::info("Slurm: collected up to {}; rows that are new or changed: {}",
                   to_rfc3339(result.batch.collected_until.value()), result.batch.counts.rows);
      recorder.has_recovered();
      follow::pause_for(every_, stop);
    }
  }

 private:
  Duration every_;
};

}  // namespace

ImportResult collect(const CollectOptions& options) {
  const ScratchFolder scratch;
  const std::filesystem::path folder = scratch / "slurm";
  std::filesystem::create_directory(folder);
  dump_into(folder, options);
  Importer importer(options.ledger, {.amend = options.amend, .skips_repeats = true});
  importer.read_folder(folder, {.skip_bad_rows = options.skip_bad_rows}, options.progress);
  return importer.commit();
}

Collection save_collection(const CollectOptions& options, const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  const fs::path target = fs::weakly_canonical(fs::absolute(folder) / "").parent_path();
  if (fs::exists(target) && (!fs::is_directory(target) || !fs::is_empty(target))) {
    refuse("--save: {} is not empty; name a new folder", quote(folder.native()));
  }
  const fs::path unfinished = fmt::format("{}.unfinished-{}", target.native(), ::getpid());
  fs::create_directories(unfinished);
  try {
    Collection collection = dump_into(unfinished, options);
    fs::rename(unfinished, target);
    return collection;
  } catch (...) {
    fs::remove_all(unfinished);
    throw;
  }
}

std::unique_ptr<follow::LiveSource> live_source(Duration every) { return std::make_unique<SlurmSource>(every); }

}  // namespace fairledger::slurm
