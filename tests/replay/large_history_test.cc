// Histories that are worked out in steps or in batches, against the same worked out exactly.
#include <gtest/gtest.h>

#include "ledger/import/importer.h"
#include "ledger/os/scratch_folder.h"
#include "replay/audit.h"
#include "replay/replay.h"
#include "replay/simulation/shortfall.h"
#include "tests/support/random_history.h"

namespace fairledger::test {
namespace {

using std::chrono::seconds;

Resources cpus(int count) { return {{Kind::cpus(), Amount::units(count)}}; }

// The cluster has a little more than the jobs use on average.
Journal busy_history(const ScratchFolder& folder, int jobs, int users, const char* policy = "{}") {
  Dice dice(1);
  Importer importer(folder / "ledger",
                    {.policy = {PolicyDocument::parse(policy)}, .cluster = {{AgentId("big"), cpus(users * 8)}}});
  importer.name_source("test", InputFormat::csv);
  for (int index = 0; index < jobs; ++index) {
    const int user = dice.roll(1, users);
    const Instant submit(seconds(1'800'000'000 + 20 * index));
    const Instant start = submit + seconds(dice.roll(0, 20 * users));
    importer.findings().span.extend_to(submit);
    importer.add({.job = JobId(std::to_string(index)),
                  .user = UserId(fmt::format("u{}", user)),
                  .role = RoleId(fmt::format("r{}", user % 3)),
                  .submit = submit,
                  .start = start,
                  .end = start + seconds(dice.roll(1, 70 * users)),
                  .resources = cpus(dice.roll(1, 8))});
  }
  importer.commit();
  return Journal::read(folder / "ledger");
}

double cpu_hours(const ResourceTime& totals) { return totals[Kind::cpus()].hours(); }

TEST(LargeHistories, AnAuditInStepsIsCloseAndSaysSo) {
  const ScratchFolder folder;
  const Journal journal = busy_history(folder, 6000, 200);
  AuditQuery query{.by = Level::user, .most_findings = 20, .exact_work = ExactWork::all};
  const AuditReport exact = report_audit(journal, query);
  query.exact_work = ExactWork{0};
  const AuditReport stepped = report_audit(journal, query);
  EXPECT_TRUE(exact.is_exact);
  EXPECT_FALSE(stepped.is_exact);
  EXPECT_EQ(stepped.notes.size(), exact.notes.size() + 1);
  ASSERT_EQ(stepped.rows.size(), exact.rows.size());
  std::array<double, 2> short_in_all{};
  for (std::size_t index = 0; index < exact.rows.size(); ++index) {
    const AuditReport::Row& row = exact.rows[index];
    EXPECT_TRUE(stepped.rows[index].used == row.used);
    for (const auto figure : {&AuditReport::Row::entitled, &AuditReport::Row::shortfall, &AuditReport::Row::excess}) {
      EXPECT_NEAR(cpu_hours(stepped.rows[index].*figure), cpu_hours(row.*figure), cpu_hours(row.entitled) / 100);
    }
    short_in_all[0] += cpu_hours(row.shortfall);
    short_in_all[1] += cpu_hours(stepped.rows[index].shortfall);
  }
  EXPECT_NEAR(short_in_all[1], short_in_all[0], short_in_all[0] / 100);
  ASSERT_EQ(stepped.findings.size(), 20);
  for (const Finding& finding : stepped.findings) {
    Notes notes;
    const Finding whole = examine(journal, {.by = Level::user, .period = finding.period}, finding.tenant, notes);
    EXPECT_NEAR(cpu_hours(finding.shortfall), cpu_hours(whole.shortfall), cpu_hours(whole.shortfall) / 100);
  }
}

TEST(LargeHistories, AReplayInStepsChangesOnlyItsShortfalls) {
  const ScratchFolder folder;
  const Journal journal = busy_history(folder, 3000, 200);
  const ReplayReport exact = replay(journal, {.exact_work = ExactWork::all});
  const ReplayReport stepped = replay(journal, {.exact_work = ExactWork{0}});
  EXPECT_TRUE(exact.is_exact);
  EXPECT_FALSE(stepped.is_exact);
  for (const auto& [user, sides] : exact.users) {
    const Outcome& other = stepped.users.at(user).recorded;
    EXPECT_EQ(other.wait_mean, sides.recorded.wait_mean);
    EXPECT_NEAR(cpu_hours(other.shortfall), cpu_hours(sides.recorded.shortfall), cpu_hours(other.used) / 100);
  }
}

TEST(LargeHistories, ShortfallsUnderSlurmAreTheAuditsAcrossBatches) {
  const ScratchFolder folder;
  const Journal journal = busy_history(folder, 110'000, 6, R"({"queue": {"scheduler": "slurm"}})");
  const Demand demand = demand_for(journal, {});
  Outcomes recorded = recorded_outcomes(demand);
  audit::add_shortfall(recorded, demand, nullptr, demand.config_changes, /*by_user=*/false);
  const AuditReport report = report_audit(journal, {.lasting = std::chrono::days(100)});
  ASSERT_EQ(report.rows.size(), 3);
  for (const AuditReport::Row& row : report.rows) {
    EXPECT_GT(cpu_hours(row.shortfall), 0);
    EXPECT_EQ(to_text(recorded.roles.at(RoleId(row.tenant)).shortfall[Kind::cpus()]),
              to_text(row.shortfall[Kind::cpus()]));
  }
}

TEST(LargeHistories, AreSortedByArrivalStably) {
  Dice dice(1);
  for (int size = 0; size < 60; ++size) {
    JobTable jobs;
    for (int index = 0; index < size; ++index) {
      jobs.push_back({.submit = Instant(seconds(index)), .arrival = Instant(seconds(dice.roll(0, 9)))});
    }
    jobs.sort_by_arrival();
    const auto key = [](const JobRow& job) { return std::pair(job.arrival, job.submit); };
    EXPECT_TRUE(std::ranges::adjacent_find(jobs, std::greater_equal(), key) == jobs.end());
  }
}

}  // namespace
}  // namespace fairledger::test
