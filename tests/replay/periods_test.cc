// What must hold of audits and waits in any period, on seeded random histories of both kinds.
#include <fmt/format.h>

#include "ledger/journaling_allocator.h"
#include "ledger/usage/usage.h"
#include "replay/explain.h"
#include "tests/support/program.h"
#include "tests/support/random_history.h"

namespace fairledger::test {
namespace {

Instant at_second(int seconds) { return Instant(std::chrono::seconds(seconds)); }

using Figures = std::map<std::pair<std::string, std::string>, ResourceTime>;

void add_figures(const AuditReport& report, Figures& figures) {
  for (const auto& [tenant, used, entitled, shortfall, excess] : report.rows) {
    for (const auto& [name, totals] :
         {std::pair("used", used), {"entitled", entitled}, {"short", shortfall}, {"excess", excess}}) {
      if (!totals.empty()) {
        figures[{std::string(tenant.text()), name}] += totals;
      }
    }
  }
}

Figures audited(const Journal& journal, const std::vector<Period>& periods, Level by) {
  Figures figures;
  for (const Period& period : periods) {
    add_figures(report_audit(journal, {.by = by, .period = period}), figures);
  }
  return figures;
}

// `earlier` is the same history, as it was recorded at the end of the period.
void expect_periods_to_agree(const Journal& journal, const Journal& earlier, const Period& period, Instant middle) {
  for (const Level by : {Level::role, Level::user}) {
    const Figures whole = audited(journal, {period}, by);
    EXPECT_TRUE(whole == audited(journal, {{period.from, middle}, {middle, period.to}}, by)) << "split";
    EXPECT_TRUE(whole == audited(earlier, {period}, by)) << "what came later";
  }
}

class Periods : public ProgramTest {
 protected:
  void expect_used_to_be_usage(int from, int to) const {
    const std::string flags = fmt::format(" --by user --from {} --to {}", from, to);
    const auto used_in = [&](const std::string& command) {
      const Json result = json(command + flags);
      Json used = Json::object();
      for (const Json& row : result["rows"]) {
        if (!row["used"].empty()) {
          used[row["user"].get<std::string>()] = row["used"];
        }
      }
      return used;
    };
    EXPECT_EQ(used_in("audit"), used_in("usage"));
  }

  // With a draining node, a limit, suspended jobs and jobs that never run. Returns each job's line as of `end`.
  static std::string observed_history(std::uint64_t seed, int end, bool suspends, std::map<std::string, int>& waits) {
    Dice dice(seed);
    std::string lines = R"(0 policy_changed patch={"roles":{"a":{"limit":"cpus:9"}},"queue":{"scheduler":"slurm"}})";
    lines += "\n0 agent_added agent=n1 resources=cpus:8;gpus:2\n0 agent_added agent=n2 resources=cpus:8\n";
    lines += "0 job_observed job=first user=u0 role=b resources=cpus:1 nodes=n1 start=0 end=1\n";
    lines += "0 outage kind=drained nodes=n2 until=400\n";
    for (int job = 0, submit = 0; job < 30; ++job) {
      submit += dice.roll(0, 40);
      const int eligible = submit + (dice.one_in(3) ? dice.roll(1, 99) : 0);
      const int start = eligible + dice.roll(0, 300);
      const int finish = start + dice.roll(30, 400);
      const bool runs = !dice.one_in(6);
      const int suspended = dice.one_in(3) && suspends && runs ? dice.roll(1, 29) : 0;
      const int user = dice.roll(0, 3);
      const bool has_gpu = dice.one_in(4);
      const std::string line = fmt::format(
          "{} job_observed job=j{} user=u{} role={} partition={} resources=cpus:{}{} eligible={} suspended_s={}",
          submit, job, user, user < 2 ? fmt::format("a/{}", user) : "b", has_gpu ? "gpu" : "cpu", dice.roll(1, 7),
          has_gpu ? ";gpus:1" : "", eligible, suspended);
      const std::string run = fmt::format(" start={} nodes={}", start, has_gpu || dice.one_in(2) ? "n1" : "n2");
      if (submit < end) {
        lines += line + (runs && start < end ? run : "") + (finish < end ? fmt::format(" end={}\n", finish) : "\n");
      }
      waits[fmt::format("j{}", job)] = (runs ? start : finish) - submit;
    }
    return lines + fmt::format("{0} job_observed job=last user=u0 role=b resources=cpus:1 start={0} end={0}\n", end);
  }

  void import_history(const std::string& lines, const std::string& ledger) const {
    write("log.jsonl", events(lines));
    shell("rm -rf " + ledger);
    output("import log.jsonl --ledger " + ledger);
  }
};

TEST_F(Periods, OfImportedHistory) {
  for (std::uint64_t seed = 0; seed < 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int from = dice.roll(1, 400);
    const int middle = from + dice.roll(1, 200);
    const int to = middle + dice.roll(1, 300);
    std::map<std::string, int> waits;
    import_history(observed_history(seed, to, /*suspends=*/false, waits), "earlier");
    import_history(observed_history(seed, 5000, /*suspends=*/false, waits), "ledger");
    const Journal journal = Journal::read(path("ledger"));
    expect_periods_to_agree(journal, Journal::read(path("earlier")), {at_second(from), at_second(to)},
                            at_second(middle));
    Duration of_all{};
    for (const auto& [job, seconds] : waits) {
      EXPECT_EQ(explain_job(journal, JobId(job), {}, {}).waits->wait.total(), std::chrono::seconds(seconds)) << job;
      of_all += std::chrono::seconds(seconds);
    }
    for (const char* role : {"a", "b"}) {
      for (const Period& part : {Period{.to = at_second(middle)}, Period{at_second(middle)}}) {
        of_all -= explain_waits(journal, Level::role, Name(role), part, {}).waits->wait.total();
      }
    }
    EXPECT_EQ(of_all, Duration::zero());
    import_history(observed_history(seed, 5000, /*suspends=*/true, waits), "ledger");
    expect_used_to_be_usage(from, to);
  }
}

TEST_F(Periods, OfDecidedHistory) {
  for (std::uint64_t seed = 0; seed < modes_and_levels && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    shell("rm -rf ledger");
    Dice dice(seed);
    const int from = dice.roll(20, 150);
    const int middle = from + dice.roll(1, 60);
    const int to = middle + dice.roll(1, 60);
    LedgerSize size_at_end = 0;
    {
      JournalingAllocator live = value_or_throw(JournalingAllocator::open(path("ledger"), {.all_at_once = true}));
      throw_unless_ok(live.apply(at_second(0), PolicyChanged{random_policy(seed, dice)}).status());
      for (int second = 1; second < 350; ++second) {
        if (second == to) {
          throw_unless_ok(live.apply(at_second(second), AgentAdded{AgentId("last"), random_agent(dice)}).status());
          throw_unless_ok(live.sync());
          size_at_end = Journal::read(path("ledger")).head().size;
        }
        const Event event = random_event(live.allocator().state(), dice, second);
        throw_unless_ok(live.apply(at_second(second), event).status());
        if (dice.one_in(3)) {
          throw_unless_ok(live.cycle(at_second(second)).status());
        }
      }
      throw_unless_ok(live.sync());
    }
    expect_periods_to_agree(Journal::read(path("ledger")), Journal::read(path("ledger"), size_at_end),
                            {at_second(from), at_second(to)}, at_second(middle));
    expect_used_to_be_usage(from, to);
  }
}

TEST_F(Periods, AFrameworksLastAnswerCountsHoweverLongAgoItWas) {
  std::string lines = R"(0 agent_added agent=n1 resources=cpus:8
      0 framework_added framework=content roles=["a"]
      0 cycle
      0 decline framework=content role=a agent=n1 refuse_seconds=0
)";
  for (int second = 1; second < 2000; ++second) {
    lines += fmt::format("{} policy_changed patch={{}} reason={}\n", second, std::string(4000, 'x'));
  }
  write("script.jsonl", events(lines));
  output("run script.jsonl --script");
  EXPECT_THAT(output("verify"), Not(HasSubstr(" 0 snapshots")));
  EXPECT_EQ(json("audit --from 1900")["rows"], Json::array());
}

}  // namespace
}  // namespace fairledger::test
