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

double one_percent(const ResourceTime& figure, const ResourceTime& entitled, const Kind& kind = Kind::cpus()) {
  return std::max(figure[kind].hours(), entitled[kind].hours() / 100) / 100;
}

// Faculties of unequal weight, with work of two kinds.
Journal nested_history(const ScratchFolder& folder, int jobs) {
  Dice dice(2);
  Importer importer(folder / "ledger",
                    {.policy = {PolicyDocument::parse(R"({"roles": {"f0": {"weight": 3}, "f1": {"weight": 2}}})")},
                     .cluster = {{AgentId("big"), cpus(2200) + Resources{{Kind::gpus(), Amount::units(60)}}}}});
  importer.name_source("test", InputFormat::csv);
  for (int index = 0; index < jobs; ++index) {
    const int team = std::min(dice.roll(1, 100), dice.roll(1, 100));
    const Instant submit(seconds(1'800'000'000 + 20 * index));
    const Instant start = submit + seconds(dice.roll(0, 6000));
    importer.findings().span.extend_to(submit);
    importer.add(
        {.job = JobId(std::to_string(index)),
         .user = UserId("u"),
         .role = RoleId(fmt::format("f{}/t{}", team % 4, team)),
         .submit = submit,
         .start = start,
         .end = start + seconds(dice.roll(1, 16'000)),
         .resources = cpus(dice.roll(1, 8)) + Resources{{Kind::gpus(), Amount::units(dice.one_in(8) ? 1 : 0)}}});
  }
  importer.commit();
  return Journal::read(folder / "ledger");
}

TEST(LargeHistories, EachFigureOfNestedRolesIsWithinOnePercent) {
  const ScratchFolder folder;
  const Journal journal = nested_history(folder, 4000);
  const AuditReport exact = report_audit(journal, {.most_findings = 5, .exact_work = ExactWork::all});
  const AuditReport stepped = report_audit(journal, {.most_findings = 5, .exact_work = ExactWork::none});
  EXPECT_FALSE(stepped.is_exact);
  ASSERT_EQ(stepped.rows.size(), exact.rows.size());
  for (std::size_t index = 0; index < exact.rows.size(); ++index) {
    const AuditReport::Row& row = exact.rows[index];
    for (const auto figure : {&AuditReport::Row::entitled, &AuditReport::Row::shortfall, &AuditReport::Row::excess}) {
      for (const Kind& kind : {Kind::cpus(), Kind::gpus()}) {
        EXPECT_NEAR((stepped.rows[index].*figure)[kind].hours(), (row.*figure)[kind].hours(),
                    one_percent(row.*figure, row.entitled, kind))
            << row.tenant.text();
      }
    }
  }
  const auto identity = [](const Finding& finding) {
    return std::tuple(finding.tenant, finding.period, finding.incident);
  };
  EXPECT_TRUE(std::ranges::equal(stepped.findings, exact.findings, {}, identity, identity));
  EXPECT_EQ(exact.findings.size(), 5);
}

TEST(LargeHistories, AReplaysShortfallsAreWithinOnePercent) {
  const ScratchFolder folder;
  const Journal journal = nested_history(folder, 4000);
  const ReplayReport exact = replay(journal, {.exact_work = ExactWork::all});
  const Outcome sum =
      replay(journal, {.exact_work = ExactWork::none, .shortfalls = ReplayQuery::Shortfalls::in_all}).recorded;
  const ReplayReport each = replay(journal, {.exact_work = ExactWork::none});
  EXPECT_EQ(sum.shortfall_method, Outcome::Method::in_steps);
  for (const Kind& kind : {Kind::cpus(), Kind::gpus()}) {
    EXPECT_NEAR(sum.shortfall[kind].hours(), exact.recorded.shortfall[kind].hours(),
                exact.recorded.shortfall[kind].hours() / 100);
    for (const auto& [role, sides] : exact.roles) {
      EXPECT_NEAR(each.roles.at(role).recorded.shortfall[kind].hours(), sides.recorded.shortfall[kind].hours(),
                  one_percent(sides.recorded.shortfall, sides.recorded.used, kind))
          << role.text();
    }
  }
}

TEST(LargeHistories, SlicesOfAnAuditJoinUp) {
  const ScratchFolder folder;
  const Journal journal = busy_history(folder, 50'000, 6);
  AuditQuery query{.below = 1, .lasting = seconds(1), .most_findings = 1};
  const AuditReport whole = report_audit(journal, query);
  // Each half is too small to be sliced. What goes on across the middle is a finding of both.
  const Instant middle = whole.period.from + whole.period.length() / 2;
  std::map<Name, ResourceTime> shortfalls;
  std::uint64_t findings = 0;
  for (const Period& half : {Period{.to = middle}, Period{.from = middle}}) {
    query.period = half;
    const AuditReport part = report_audit(journal, query);
    std::ranges::for_each(part.rows, [&](const AuditReport::Row& row) { shortfalls[row.tenant] += row.shortfall; });
    findings += part.findings_in_all;
  }
  query.period = {middle - seconds(1), middle + seconds(1)};
  query.lasting = seconds(2);
  EXPECT_EQ(whole.findings_in_all, findings - report_audit(journal, query).findings_in_all);
  ASSERT_EQ(whole.rows.size(), 3);
  for (const AuditReport::Row& row : whole.rows) {
    EXPECT_TRUE(row.shortfall == shortfalls.at(row.tenant));
  }
}

TEST(LargeHistories, EachUsersShortfallMustBeAskedFor) {
  const ScratchFolder folder;
  const Journal journal = busy_history(folder, 50'001, 6);
  const Outcome unasked = replay(journal, {}).users.at(UserId("u1")).recorded;
  const Outcome asked =
      replay(journal, {.shortfalls = ReplayQuery::Shortfalls::of_users}).users.at(UserId("u1")).recorded;
  EXPECT_EQ(unasked.shortfall_method, Outcome::Method::left_out);
  EXPECT_EQ(asked.shortfall_method, Outcome::Method::exact);
  EXPECT_GT(cpu_hours(asked.shortfall), 0);
}

TEST(LargeHistories, AnAuditInStepsIsCloseAndSaysSo) {
  const ScratchFolder folder;
  const Journal journal = busy_history(folder, 6000, 200);
  AuditQuery query{.by = Level::user, .most_findings = 20, .exact_work = ExactWork::all};
  const AuditReport exact = report_audit(journal, query);
  query.exact_work = ExactWork::none;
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
      EXPECT_NEAR(cpu_hours(stepped.rows[index].*figure), cpu_hours(row.*figure),
                  one_percent(row.*figure, row.entitled));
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
  const ReplayReport stepped = replay(journal, {.exact_work = ExactWork::none});
  EXPECT_TRUE(exact.is_exact);
  EXPECT_FALSE(stepped.is_exact);
  for (const auto& [user, sides] : exact.users) {
    const Outcome& other = stepped.users.at(user).recorded;
    EXPECT_EQ(other.wait_mean, sides.recorded.wait_mean);
    EXPECT_NEAR(cpu_hours(other.shortfall), cpu_hours(sides.recorded.shortfall),
                one_percent(sides.recorded.shortfall, other.used));
  }
}

TEST(LargeHistories, ShortfallsUnderSlurmAreTheAuditsAcrossBatches) {
  const ScratchFolder folder;
  const Journal journal = busy_history(folder, 110'000, 6, R"({"queue": {"scheduler": "slurm"}})");
  const Demand demand = demand_for(journal, {});
  Outcomes recorded = recorded_outcomes(demand);
  audit::add_shortfall(recorded, demand, nullptr, demand.config_changes, audit::Shortfalls::of_roles);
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
