// Slurm's scheduler on seeded random sites.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "allocator/allocator.h"
#include "ledger/os/scratch_folder.h"
#include "ledger/storage/codec.h"
#include "ledger/text/event_json.h"
#include "replay/verify/rule_checker.h"
#include "tests/support/slurm_twin.h"

namespace fairledger::test {
namespace {

std::uint64_t sites() {
  const char* const rounds = std::getenv("RANDOM_ROUNDS");
  return 20 * (rounds == nullptr ? 1 : std::stoull(rounds));
}

std::vector<std::string> decisions_in(const Cycle& cycle) {
  std::vector<std::string> lines;
  lines.reserve(cycle.timeouts.preempted.size() + cycle.offers.size());
  for (const Preemption& each : cycle.timeouts.preempted) {
    lines.push_back(fmt::format("preempt {}", each.job.text()));
  }
  for (const Offer& offer : cycle.offers) {
    lines.push_back(fmt::format("{} on {} x{} by {}", offer.jobs[0].job.text(), offer.agent.text(), offer.jobs[0].count,
                                to_text(offer.stage)));
  }
  return lines;
}

// Random work on a random site, through the allocator and its twin. Every offer is taken at once.
class SiteRun {
 public:
  explicit SiteRun(std::uint64_t seed) : dice_(seed), site_(PlainSite::random(dice_)), twin_(site_) {
    std::ranges::for_each(site_.events(), [&](const Event& event) { apply(event); });
    for (int step = 0; step < 70 && !::testing::Test::HasFailure(); ++step) {
      now_ += dice_.one_in(3) ? dice_.roll(1, 20) : dice_.roll(1, 300);
      end_jobs();
      submit_jobs();
      if (dice_.one_in(8)) {
        const int node = dice_.roll(0, static_cast<int>(site_.nodes.size()) - 1);
        const bool is_drained = dice_.one_in(3);
        apply(AgentUpdated{PlainSite::node_name(node), std::nullopt, is_drained});
        twin_.drain(node, is_drained);
      }
      run_cycle();
    }
    std::string log;
    std::ranges::for_each(records, [&](const Record& record) { append_json_lines(log, record); });
    EXPECT_FALSE(::testing::Test::HasFailure()) << "seed " << seed << ":\n" << log;
  }

  std::vector<Record> records;

 private:
  struct Running {
    int end = 0;
    std::vector<TaskId> tasks;
  };

  Instant time() const { return Instant(std::chrono::seconds(now_)); }
  void apply(const Event& event) { records.push_back({time(), AppliedEvent{event, allocator_.apply(time(), event)}}); }

  void submit_jobs() {
    SiteJob job = site_.random_job(dice_, 0);
    for (int left = jobs_.size() > 25 ? 0 : dice_.roll(0, 3); left > 0; --left) {
      job = dice_.one_in(2) ? job : site_.random_job(dice_, 0);
      job.id = ++last_job_;
      jobs_[job.id] = job;
      apply(site_.submission(job));
      twin_.submit(now_, job);
      EXPECT_EQ(allocator_.priority_of(site_.submission(job), time(), time())->total, twin_.priority_of(job.id, now_));
    }
  }

  void end_jobs() {
    for (const auto& [id, job] : std::map(jobs_)) {
      const auto running = running_.find(id);
      if (running == running_.end() ? !dice_.one_in(30) : running->second.end > now_) {
        continue;
      }
      if (running == running_.end()) {
        apply(JobCancelled{JobId(std::to_string(id))});
      } else {
        std::ranges::for_each(running->second.tasks, [&](const TaskId& task) { apply(TaskEnded{task}); });
      }
      twin_.end(now_, id);
      running_.erase(id);
      jobs_.erase(id);
    }
  }

  void run_cycle() {
    Trace trace;
    const Cycle afresh = Allocator(storage::decode_state(storage::encode(allocator_.state()))).cycle(time(), &trace);
    const Cycle cycle = allocator_.cycle(time());
    EXPECT_TRUE(cycle == afresh) << "a snapshot or a trace changes the cycle at " << now_;
    ASSERT_EQ(decisions_in(cycle), twin_.cycle(now_)) << "at " << now_;
    records.push_back({time(), cycle});
    for (const Preemption& each : cycle.timeouts.preempted) {
      const int id = std::stoi(std::string(each.job.text()));
      running_.erase(id);
      apply(site_.submission(jobs_.at(id)));
      twin_.submit(now_, jobs_.at(id));
    }
    for (const Offer& offer : cycle.offers) {
      const SiteJob& job = jobs_.at(std::stoi(std::string(offer.jobs[0].job.text())));
      const JobSubmitted declared = site_.submission(job);
      Running& running = running_.try_emplace(job.id, Running{now_ + dice_.roll(1, job.limit + 100)}).first->second;
      running.tasks.emplace_back(std::to_string(number(offer.id)));
      apply(Accept{{declared.framework, offer.role, offer.agent, {}, Duration(), {offer.id}},
                   {{running.tasks.back(), declared.resources, declared.job, {}, offer.jobs[0].count}}});
    }
  }

  Dice dice_;
  PlainSite site_;
  SlurmTwin twin_;
  Allocator allocator_;
  int now_ = 0;
  int last_job_ = 0;
  std::map<int, SiteJob> jobs_;
  std::map<int, Running> running_;
};

std::string breaches_in(const std::vector<Record>& records) {
  const ScratchFolder folder;
  Journal journal = Journal::create(folder / "ledger", {});
  std::ranges::for_each(records, [&](const Record& record) { journal.append(record); });
  journal.commit();
  return fmt::to_string(fmt::join(audit::check_rules(journal).breaches, "\n"));
}

TEST(RandomSlurmSites, TheSchedulerEqualsItsTwinAndBreaksNoRule) {
  std::map<std::string, int> seen;
  for (std::uint64_t seed = 0; seed < sites() && !HasFailure(); ++seed) {
    const SiteRun run(seed);
    EXPECT_EQ(breaches_in(run.records), "") << "seed " << seed;
    for (const Record& record : run.records) {
      if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
        seen["preempted"] += static_cast<int>(cycle->timeouts.preempted.size());
        seen["before a plan"] += static_cast<int>(cycle->planned.size());
        std::ranges::for_each(cycle->offers, [&](const Offer& offer) { ++seen[std::string(to_text(offer.stage))]; });
      }
    }
  }
  for (const std::string kind : {"preempted", "before a plan", "priority", "backfill"}) {
    EXPECT_GT(seen[kind], 10) << kind;
  }
}

// The recorded offers, judged as if the site had been stricter, or the planned starts sooner.
TEST(RandomSlurmSites, TheRuleCheckerFindsEachKindOfBreach) {
  std::vector<Record> records;
  const auto has_plan = [](const Record& record) {
    return std::holds_alternative<Cycle>(record.body) && !std::get<Cycle>(record.body).planned.empty();
  };
  const auto has_preemption = [](const Record& record) {
    return std::holds_alternative<Cycle>(record.body) && !std::get<Cycle>(record.body).timeouts.preempted.empty();
  };
  for (std::uint64_t seed = 0; std::ranges::none_of(records, has_plan) || std::ranges::none_of(records, has_preemption);
       ++seed) {
    ASSERT_FALSE(HasFailure());
    records = SiteRun(seed).records;
  }
  const auto under = [&](const std::string& settings) {
    std::vector<Record> changed = records;
    PolicyDocument& patch = std::get<PolicyChanged>(std::get<AppliedEvent>(changed.front().body).event).patch;
    patch = patch.patched(PolicyDocument::parse(R"({"slurm": )" + settings + "}"));
    return breaches_in(changed);
  };
  using ::testing::HasSubstr;
  EXPECT_THAT(under(R"({"partition": {"p0": {"Nodes": "elsewhere"}}})"), HasSubstr("outside partition"));
  EXPECT_THAT(under(R"({"partition": {"p0": {"MaxTime": 1}}})"), HasSubstr("MaxTime"));
  EXPECT_THAT(under(R"({"qos": {"q0": {"MaxTRESPerUser": "cpu=1"}}})"), HasSubstr("passes MaxTRESPerUser of QOS q0"));
  EXPECT_THAT(under(R"({"account": {"root": {"GrpJobs": 1}}})"), HasSubstr("passes GrpJobs"));
  EXPECT_THAT(under(R"({"reservation": {"all": {"Nodes": "n[00-09]", "StartTime": 0, "EndTime": 99999}}})"),
              HasSubstr("reaches into reservation"));
  EXPECT_THAT(under(R"({"PreemptType": "preempt/none"})"), HasSubstr("may not preempt"));
  Record& backfilled = *std::ranges::find_if(records, has_plan);
  std::get<Cycle>(backfilled.body).planned.front().start = backfilled.time + std::chrono::seconds(1);
  EXPECT_THAT(breaches_in(records), HasSubstr("delays the planned start"));
  std::get<Cycle>(backfilled.body).offers.front().resources.add(Kind::cpus(), Amount::units(99));
  EXPECT_THAT(breaches_in(records), HasSubstr("offered twice"));
}

}  // namespace
}  // namespace fairledger::test
