#include <fmt/format.h>

#include "tests/support/program.h"

namespace fairledger::test {
namespace {

constexpr int hour = 3600;

class Usage : public ProgramTest {
 protected:
  Json import(const std::string& rows, const std::string& flags = "") {
    write("jobs.csv", "job,user,role,submit,start,end,cpus,mem\n" + rows);
    return json("import jobs.csv " + flags);
  }
  Json cpu_seconds(const std::string& flags = "") {
    return json("usage " + flags)["total"]["used"].value("cpus", Json(0));
  }
};

TEST_F(Usage, AJobAcrossMidnightAtAMonthsEndIsSplit) {
  import("1,u1,a,,2026-01-31 23:00,2026-02-01 02:00,2,\n");
  const Json usage = json("usage --every month");
  EXPECT_EQ(row_of(usage["rows"], "from", "2026-01-01T00:00:00Z")["used"]["cpus"], 2 * hour);
  EXPECT_EQ(row_of(usage["rows"], "to", "2026-03-01T00:00:00Z")["used"]["cpus"], 4 * hour);
  EXPECT_EQ(usage["total"]["jobs"], 1);
  EXPECT_EQ(cpu_seconds("--from 2026-02-01 --to '2026-02-01 00:30'"), hour);
  EXPECT_THAT(notes_of(usage), HasSubstr("assumed to be UTC"));
}

TEST_F(Usage, MonthsFollowTheClocksOfTheZone) {
  import("1,u1,a,,2026-01-01,2027-01-01,1,\n", "--tz America/New_York");
  const Json months = json("usage --every month --tz America/New_York")["rows"];
  EXPECT_EQ(months.size(), 12U);
  EXPECT_EQ(row_of(months, "from", "2026-03-01T00:00:00-05:00")["used"]["cpus"], 743 * hour);
  EXPECT_EQ(row_of(months, "from", "2026-11-01T00:00:00-04:00")["used"]["cpus"], 721 * hour);
  EXPECT_EQ(json("usage --every quarter --tz America/New_York")["rows"].size(), 4U);
  EXPECT_EQ(json("usage --every week --tz America/New_York")["rows"][0]["from"], "2025-12-29T00:00:00-05:00");
}

TEST_F(Usage, APetabyteForTenYearsIsExact) {
  import("1,u1,a,0,0,315569520,0.001,1PB\n");
  EXPECT_THAT(output("usage --format json"), HasSubstr(R"("used": {"cpus": 315569.52, "mem": 338840192003604480})"));
}

TEST_F(Usage, RunningWorkCountsUpToTheEndOfTheRecord) {
  import("1,u1,a,0,0,,2,\n2,u2,a,50,,100,64,\n");
  EXPECT_EQ(cpu_seconds(), 200);
  EXPECT_EQ(cpu_seconds("--to 5000"), 200);
  EXPECT_THAT(notes_of(json("usage")), HasSubstr("still running"));
}

TEST_F(Usage, RolesRollUpFiltersApplyAndCostsAddUp) {
  import("1,u1,eng/ui,0,0,3600,1,2048\n2,u2,eng,0,0,3600,2,\n3,u1,eng-x,0,0,3600,4,\n");
  EXPECT_EQ(row_of(json("usage --by role")["rows"], "role", "eng")["used"]["cpus"], 2 * hour);
  EXPECT_EQ(row_of(json("usage --by role --depth 1")["rows"], "role", "eng")["used"]["cpus"], 3 * hour);
  EXPECT_EQ(cpu_seconds("--role eng"), 3 * hour);
  EXPECT_EQ(cpu_seconds("--user u1"), 5 * hour);
  write("rates.toml", "[rates]\ncpus = 0.1\nmem = 0.01\n");
  const Json priced = json("usage --by user --rates rates.toml");
  EXPECT_EQ(row_of(priced["rows"], "user", "u1")["cost"], 0.52);
  EXPECT_EQ(priced["total"]["cost"], 0.72);
}

TEST_F(Usage, AStatementStaysTheSameAsOfItsSizeAfterImportsAmendmentsAndVoids) {
  const std::string size = import("1,u1,a,0,0,100,1,\n2,u2,a,0,0,,1,\n")["ledger"]["size"].dump();
  const std::string statement = output("usage --by user,role");
  write("jobs.csv", "job,user,role,submit,start,end,cpus,mem\n3,u1,a,0,0,1,1,\n1,u1,a,0,0,150,1,\n");
  EXPECT_THAT(refusal("import jobs.csv"),
              HasSubstr("jobs.csv:3: job \"1\", submitted at 1970-01-01T00:00:00Z, is recorded otherwise: "
                        "end was 1970-01-01T00:01:40Z and is now 1970-01-01T00:02:30Z"));
  EXPECT_EQ(output("usage --by user,role"), statement);

  EXPECT_EQ(import("1,u1,a,0,0,150,1,\n2,u2,a,0,0,20,1,\n", "--amend")["import"]["updates"], 2);
  EXPECT_EQ(cpu_seconds(), 170);
  EXPECT_EQ(import("2,u2,a,0,0,20,1,\n")["import"]["repeats"], 1);
  output("import --void 2");
  EXPECT_EQ(cpu_seconds(), 120);  // job 1 as it was, and job 2 through the import that repeated it
  EXPECT_THAT(refusal("import --void 2"), HasSubstr("void already"));
  EXPECT_EQ(output("usage --by user,role --as-of " + size), statement);
  EXPECT_THAT(refusal("usage --as-of 2"), HasSubstr("within an import"));
  EXPECT_EQ(json("verify")["ok"], true);
}

TEST_F(Usage, AReportOverAGapSaysSoAndALogImportsToTheSameFigures) {
  import("1,u1,a,2026-03-01,2026-03-01,2026-03-31,1,\n");
  import("2,u1,a,2026-01-01,2026-01-01,2026-01-31,1,\n",
         "--agent-count 2 --agent-resources cpus:4 --set roles.a.weight=2");
  EXPECT_THAT(notes_of(json("usage")), HasSubstr("no import covers 2026-01-31T00:00:00Z to 2026-03-01T00:00:00Z"));
  EXPECT_THAT(notes_of(json("usage --from 2026-03-02")), Not(HasSubstr("gap")));
  write("log.jsonl", output("log"));
  output("import log.jsonl --ledger again");
  EXPECT_EQ(json("usage --ledger again")["rows"], json("usage")["rows"]);
  EXPECT_EQ(json("info --ledger again")["policy"], json("info")["policy"]);
  EXPECT_THAT(notes_of(json("usage --ledger again")), HasSubstr("gap"));
  EXPECT_EQ(json("run log.jsonl --ledger simulated")["outcome"]["used"], json("usage")["total"]["used"]);
}

TEST_F(Usage, DecidedHistoryChargesTasksAndKeepsUnusedOffersApart) {
  write("script.jsonl", events(R"(0 agent_added agent=n1 resources=cpus:8;cpus(a):2
      0 framework_added framework=f roles=["a"] user=owner
      0 cycle
      10 accept framework=f role=a agent=n1 tasks=[{"task":"t1","resources":"cpus(a):1","count":2,"user":"u1"},{"task":"t2","resources":"cpus:3"}]
      20 task_ended task=t1
      110 agent_removed agent=n1
      500 cycle)"));
  output("run script.jsonl --script");
  const Json rows = json("usage --by user,framework")["rows"];
  EXPECT_EQ(row_of(rows, "user", "u1")["used"]["cpus"], 20);
  EXPECT_EQ(row_of(rows, "user", "owner")["used"]["cpus"], 300);
  EXPECT_EQ(row_of(rows, "user", "owner")["offered_unused"]["cpus"], 100);
}

TEST_F(Usage, NamesStayText) {
  import("1,=1+1,\"研究, \"\"x\"\"\",0,0,1,1,\n");
  EXPECT_THAT(output("usage --by user,role --format csv"), HasSubstr("\n'=1+1,\"研究, \"\"x\"\"\",1,1,"));
  EXPECT_EQ(json("usage --by role")["rows"][0]["role"], "研究, \"x\"");
}

TEST_F(Usage, AKilledOrFailedImportLeavesTheLedgerAsItWas) {
  import("first,u1,a,0,0,10,1,\n");
  const std::string before = output("usage");
  // Enough rows that some are written ahead of the commit. The import is killed while it waits for more.
  shell(R"(mkfifo rows; fairledger import - --ledger ledger <rows & exec 3>rows
      { echo job,user,role,submit,start,end,cpus; seq 900000 | awk '{print $1 "-" rand() rand() rand() ",u1,a,0,0," $1 ",1"}'; } | tee many.csv >&3
      kill -9 $!; wait)");
  EXPECT_EQ(output("usage"), before);
  shell("echo late,u1,a,0,9,5,1 >>many.csv");
  EXPECT_THAT(refusal("import many.csv"), HasSubstr("many.csv:900002: end is before start"));
  EXPECT_EQ(output("usage"), before);
  import("second,u1,a,0,0,10,1,\n");
  EXPECT_EQ(cpu_seconds(), 20);
  EXPECT_EQ(json("verify")["ok"], true);
}

}  // namespace
}  // namespace fairledger::test
