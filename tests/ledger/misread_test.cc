// Ordinary inputs that would give a plausible wrong bill if they were read at face value.
#include <fmt/format.h>

#include "tests/support/import_fixture.h"

namespace fairledger::test {
namespace {

using Misread = ImportTest;
using ::testing::AllOf;

// Times are hours of one day, as in "T10".
std::string day_dump(const std::string& rows,
                     const std::string& header = "JobID|User|Account|Submit|Start|End|State|AllocTRES") {
  std::string text = header + "\n" + rows;
  for (std::size_t at = 0; (at = text.find("|T", at + 1)) != std::string::npos;) {
    if (std::isdigit(static_cast<unsigned char>(text[at + 2])) != 0) {
      text.replace(at + 1, 3, fmt::format("2026-03-02T{}:00:00", text.substr(at + 2, 2)));
    }
  }
  return text;
}

TEST_F(Misread, PiecesThatSacctClippedJoinInEitherOrder) {
  for (const std::string state : {"RUNNING", "COMPLETED"}) {
    const std::string first = day_dump("1|u|a|T01|T02|T04|" + state + "|cpu=2\n");
    const std::string second = day_dump("1|u|a|T01|T04|T09|COMPLETED|cpu=2\n");
    for (const auto& files : {std::vector{first, second}, std::vector{second, first}}) {
      EXPECT_EQ(usage_of(files)["total"], Json::parse(R"({"jobs": 1, "used": {"cpus": 50400}})")) << state;
    }
  }
}

TEST_F(Misread, OfTwoRunningRowsTheLaterDumpsCounts) {
  const std::string earlier = day_dump("1|u|a|T01|T01|Unknown|RUNNING|cpu=4\n2|v|a|T01|T01|T02|COMPLETED|cpu=1\n");
  const std::string later = day_dump("1|u|a|T01|T01|Unknown|RUNNING|cpu=8\n3|v|a|T01|T01|T03|COMPLETED|cpu=1\n");
  EXPECT_EQ(usage_of({earlier, later})["total"]["used"]["cpus"], 19 * 3600);
  EXPECT_EQ(usage_of({later, earlier})["total"]["used"]["cpus"], 19 * 3600);
}

TEST_F(Misread, DamageInAnyMemberOfAGzipIsRefused) {
  write("head", "job,user,start,end,cpus\n1,u,100,200,4\n");
  write("tail", "2,u,100,200,4\n");
  shell("gzip -c head >whole.gz && gzip -c tail >>whole.gz");
  output("import whole.gz");
  EXPECT_EQ(used()["cpus"], 800);
  std::string damaged = read("whole.gz");
  damaged[damaged.size() - 6] ^= 1;  // in the last member's checksum
  EXPECT_THAT(refusal_of(damaged), HasSubstr("damaged"));
}

TEST_F(Misread, ALedgerHoldsOneClusterAndTakesItsAccounts) {
  const std::string header = "JobID|Cluster|User|Account|Submit|Start|End|State|AllocTRES";
  write("assoc", "Cluster|Account|User|ParentName|Share|GrpTRES\neast|a||root|10|cpu=100\nwest|a||root|1|cpu=5\n");
  EXPECT_THAT(refusal("import --accounts assoc"), HasSubstr("--cluster"));
  output("import --accounts assoc --cluster west --ledger west");
  EXPECT_EQ(json("info --ledger west")["policy"]["roles"]["a"]["limit"], "cpus:5");
  import(day_dump("1|east|u|a|T01|T01|T02|COMPLETED|cpu=1\n", header), "--accounts assoc");
  EXPECT_EQ(json("info")["policy"]["roles"]["a"], Json::parse(R"({"limit": "cpus:100", "weight": 10})"));
  write("dump", day_dump("2|west|u|a|T01|T01|T02|COMPLETED|cpu=1\n", header));
  EXPECT_THAT(refusal("import dump"), AllOf(HasSubstr("dump:2"), HasSubstr("west"), HasSubstr("east")));
}

TEST_F(Misread, AJobDumpedInTwoZonesIsRefusedAndAmendMovesIt) {
  const std::string dumped = day_dump("7|u|a|T10|T10|T12|COMPLETED|cpu=1\n");
  import(dumped, "--tz UTC");
  EXPECT_THAT(refusal("import dump --tz Asia/Kathmandu"), AllOf(HasSubstr("job \"7\""), HasSubstr("time zones")));
  import(dumped, "--tz Asia/Kathmandu --amend");
  import(dumped, "--tz UTC");
  EXPECT_EQ(used()["cpus"], 7200);
  EXPECT_EQ(used("--to 2026-03-02T06:15")["cpus"], 7200);
}

TEST_F(Misread, ARunawayEndsAtItsLimitOrItsNextRun) {
  const Json usage =
      usage_of({day_dump("1|u|a|T01|T01|Unknown|RUNNING|cpu=1|02:00:00\n"
                         "2|v|a|T01|T01|Unknown|RUNNING|cpu=1|UNLIMITED\n"
                         "2|v|a|T04|T20|T21|COMPLETED|cpu=1|UNLIMITED\n",
                         "JobID|User|Account|Submit|Start|End|State|AllocTRES|Timelimit")});
  EXPECT_EQ(row_of(usage["rows"], "user", "u")["used"]["cpus"], 2 * 3600);
  EXPECT_EQ(row_of(usage["rows"], "user", "v")["used"]["cpus"], 4 * 3600);
  EXPECT_THAT(notes_of(usage), AllOf(HasSubstr("Runaway"), HasSubstr("35 CPU-hours")));
}

TEST_F(Misread, FreeTextMayHaveNewlinesAndSubmitLineIsNeverKept) {
  for (const std::string column : {"JobName", "SubmitLine", "Comment", "WorkDir"}) {
    const std::string last =
        day_dump("1|u|a|T01|T01|T02|COMPLETED|cpu=1|one\nhush\n2|u|a|T01|T01|T02|COMPLETED|cpu=1|x\n",
                 "JobID|User|Account|Submit|Start|End|State|AllocTRES|" + column);
    const std::string within =
        day_dump("1|one\nhush|u|a|T01|T01|T02|COMPLETED|cpu=1\n2|x|u|a|T01|T01|T02|COMPLETED|cpu=1\n",
                 "JobID|" + column + "|User|Account|Submit|Start|End|State|AllocTRES");
    for (const std::string& file : {last, within}) {
      EXPECT_EQ(used_in(file)["cpus"], 7200) << file;
      EXPECT_EQ(output("log").find("hush") != std::string::npos, column == "JobName") << file;
    }
  }
}

TEST_F(Misread, ADotInAnIdDoesNotMakeAStep) {
  EXPECT_EQ(used_in(day_dump("12.0|u|a|T01|T01|T02|COMPLETED|cpu=1\n13.0|u|a|T01|T01|T02|COMPLETED|cpu=1\n"))["cpus"],
            7200);
  EXPECT_EQ(used_in(day_dump("12|u|a|T01|T01|T02|COMPLETED|cpu=1\n12.0||a|T01|T01|T02|COMPLETED|cpu=1\n"))["cpus"],
            3600);
  usage_of({day_dump("9_[1,3,5,7...]|u|a|T01|Unknown|Unknown|PENDING|\n")});
  EXPECT_EQ(json("info")["jobs"], 3);
}

TEST_F(Misread, AnEmptyAmountIsNoted) {
  EXPECT_THAT(notes_of(usage_of({day_dump("1|u|a|T01|T01|T02|COMPLETED|\n")})), HasSubstr("is empty"));
  EXPECT_THAT(notes_of(usage_of({"job,user,start,end,cpus\n1,u,100,200,\n2,u,100,200,1\n"})), HasSubstr("empty"));
}

TEST_F(Misread, AWaitingArrayIsItsTasksUpToItsThrottle) {
  const auto shortfall = [&](const std::string& rows) {
    usage_of({day_dump("1|u|phys|T10|T10|T14|COMPLETED|cpu=16|cpu=16\n" + rows,
                       "JobID|User|Account|Submit|Start|End|State|ReqTRES|AllocTRES")},
             "--agent-count 1 --agent-resources cpus:16");
    return row_of(json("audit")["rows"], "role", "chem")["shortfall"]["cpus"].get<int>() / 3600;
  };
  EXPECT_EQ(shortfall("2_[1-100]|v|chem|T10|Unknown|Unknown|PENDING|cpu=1|\n"), 32);
  EXPECT_EQ(shortfall("2_[1-100%3]|v|chem|T10|Unknown|Unknown|PENDING|cpu=1|\n"), 12);
  EXPECT_EQ(
      shortfall("2_[1-3]|v|chem|T10|Unknown|Unknown|PENDING|cpu=1|\n2_1|v|chem|T10|T14|T14|COMPLETED|cpu=1|cpu=1\n"),
      12);
}

TEST_F(Misread, AJobThatWasNeverEligibleIsNoDemand) {
  import(day_dump(
             "1|u|phys|T10|T10|T10|T14|COMPLETED|cpu=16|cpu=16\n2|v|chem|T10|Unknown|Unknown|Unknown|PENDING|cpu=8|\n",
             "JobID|User|Account|Submit|Eligible|Start|End|State|ReqTRES|AllocTRES"),
         "--agent-count 1 --agent-resources cpus:16");
  EXPECT_EQ(json("audit")["findings"], Json::array());
  EXPECT_EQ(json("replay")["baseline"]["jobs"], 1);
}

TEST_F(Misread, ALimitOnOneTypeOfGpuBindsOnlyThatTypeAndCanBeLifted) {
  const std::string header = "Account|User|ParentName|Share|GrpTRES\n";
  write("limited", header + "a||root|1|gres/gpu:a100=2\nb||root|1|gres/gpu:a100=2\n");
  write("lifted", header + "a||root|1|\nb||root|1|\n");
  import(day_dump("1|u|a|T10|T10|T14|COMPLETED|cpu=1,gres/gpu=6,gres/gpu:t4=6\n"
                  "2|v|b|T10|T10|T14|COMPLETED|cpu=1,gres/gpu=4,gres/gpu:a100=4\n"),
         "--accounts limited --agent-count 1 --agent-resources 'cpus:16;gpus:10'");
  output("import --accounts lifted --since 2026-03-02T12:00");
  const Json rows = json("audit")["rows"];
  EXPECT_EQ(row_of(rows, "role", "a")["entitled"]["gpus"], 6 * 4 * 3600);
  EXPECT_EQ(row_of(rows, "role", "b")["entitled"]["gpus"], (2 * 2 + 4 * 2) * 3600);
}

TEST_F(Misread, TheChildrenOfAnAccountWithShareParentCompeteOneLevelUp) {
  write("assoc", "Account|User|ParentName|Share\ndept||root|parent\ng1||dept|1\ng2||dept|1\nsolo||root|1\n");
  import(day_dump("1|u|g1|T10|T10|T11|COMPLETED|cpu=12\n2|v|g2|T10|T11|T12|COMPLETED|cpu=12\n"
                  "3|w|solo|T10|T12|T13|COMPLETED|cpu=12\n"),
         "--accounts assoc --agent-count 1 --agent-resources cpus:12");
  const Json rows = json("audit --to 2026-03-02T11:00")["rows"];
  for (const std::string role : {"dept/g1", "dept/g2", "solo"}) {
    EXPECT_EQ(row_of(rows, "role", role)["entitled"]["cpus"], 4 * 3600) << role;
  }
}

TEST_F(Misread, GpusInTheOldGresColumnsCount) {
  for (const std::string column : {"AllocGRES", "ReqGRES"}) {
    EXPECT_EQ(used_in(day_dump("1|u|a|T10|T10|T11|COMPLETED|cpu=1|gpu:k80:2\n",
                               "JobID|User|Account|Submit|Start|End|State|AllocTRES|" + column))["gpus"],
              7200);
  }
}

TEST_F(Misread, TablesAndLogsGiveTheirWholeBillOrARefusal) {
  EXPECT_EQ(used_in("job,user,agent,start,end,cpus\n1,u,n1,100,200,4\n1,u,n2,100,200,4\n")["cpus"], 800);
  EXPECT_THAT(refusal_of("job,user,start,end,cpus\n1,u,1772445600,1772449200,4\n2,u,0,1772449200,4\n"),
              HasSubstr("dump:3"));
  EXPECT_EQ(used_in("1 0 0 100 2 -1 -1 2 100 -1 1 1 1 -1 1 1 -1 -1 7 7\n")["cpus"], 200);
  const Json usage = usage_of({"1 0 0 100 -1 -1 -1 16 100 -1 1 1 1 -1 1 1 -1 -1\n"});
  EXPECT_EQ(usage["total"]["used"]["cpus"], 1600);
  EXPECT_THAT(notes_of(usage), HasSubstr("what they asked for"));
}

TEST_F(Misread, AFileOfAnotherKindIsRefusedForWhatItIs) {
  write("nodes", "host,cores,ram,accelerators,rack\nn1,4,8,0,r1\n");
  EXPECT_THAT(refusal("import --nodes nodes"), HasSubstr("lacks the columns"));
  EXPECT_THAT(refusal_of(R"({"items": [1, 2]})"), AllOf(HasSubstr("JSON of a kind"), Not(HasSubstr("malformed"))));
  EXPECT_THAT(refusal_of(R"({"id": "a1", "master_hostname": "m", "resources": {"cpus": 4}, "frameworks": []})"),
              HasSubstr("an agent's /state"));
}

TEST_F(Misread, MesosExecutorsAreChargedAndAFullListOfFrameworksIsNoted) {
  const auto task = [](const char* id, const char* state, int until) {
    return Json{{"id", id},
                {"framework_id", "f"},
                {"executor_id", "e"},
                {"slave_id", "a"},
                {"state", state},
                {"role", "web"},
                {"resources", {{"cpus", 1}}},
                {"statuses",
                 {{{"state", "TASK_RUNNING"}, {"timestamp", 1767225600}},
                  {{"state", state}, {"timestamp", 1767225600 + until}}}}};
  };
  const Json executor{
      {"executor_id", "e"}, {"framework_id", "f"}, {"slave_id", "a"}, {"role", "web"}, {"resources", {{"cpus", 3}}}};
  Json state{{"slaves", {{{"id", "a"}, {"resources", {{"cpus", 64}}}}}},
             {"frameworks",
              {{{"id", "f"},
                {"user", "u"},
                {"role", "web"},
                {"executors", {executor}},
                {"tasks", {task("t0", "TASK_RUNNING", 0)}},
                {"completed_tasks", {task("t1", "TASK_FINISHED", 100)}}}}}};
  const Json usage = usage_of({state.dump()});
  EXPECT_EQ(usage["total"]["used"]["cpus"], 500);
  EXPECT_THAT(notes_of(usage), Not(HasSubstr("50 finished")));
  for (int number = 0; number < 50; ++number) {
    state["completed_frameworks"].push_back({{"id", std::to_string(number)}, {"user", "u"}, {"role", "web"}});
  }
  EXPECT_THAT(notes_of(usage_of({state.dump()})), HasSubstr("50 finished"));
}

}  // namespace
}  // namespace fairledger::test
