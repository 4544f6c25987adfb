// Each reader, on small inputs of our own.
#include <fmt/format.h>

#include "allocator/error.h"
#include "ledger/text/time_text.h"
#include "tests/support/import_fixture.h"

namespace fairledger::test {
namespace {

using ::testing::AllOf;

using Import = ImportTest;

constexpr const char* slurm_header = "JobID|JobIDRaw|User|Account|Submit|Start|End|Suspended|State|AllocTRES\n";
std::string dump(const std::string& rows) { return slurm_header + rows; }

TEST_F(Import, ARequeuedJobCountsEachRunOnceAndNoStep) {
  const Json usage = usage_of(
      {dump("7|7|u1|a|100|100|110|00:00:00|REQUEUED|cpu=2\n7.batch|7.batch||a|100|100|110|00:00:00|CANCELLED|cpu=2\n"
            "7|7|u1|a|110|200|300|00:00:00|COMPLETED|cpu=2\n7.0|7.0||a|200|200|300|00:00:00|COMPLETED|cpu=2\n")});
  EXPECT_EQ(usage["total"]["used"]["cpus"], 220);
  EXPECT_THAT(notes_of(usage), Not(HasSubstr("requeued runs may be missing")));
}

TEST_F(Import, SuspensionIsTakenOffCpusOnlyAndTypedGpusCountOnce) {
  const Json usage =
      usage_of({dump("1|1|u1|a|0|0|36000|06:00:00|COMPLETED|billing=9,cpu=1,gres/gpu:a100=1,gres/gpu:v100=1,gres/"
                     "gpu=2,mem=1.50G,node=1\n")});
  EXPECT_EQ(usage["total"]["used"], Json({{"cpus", 4 * 3600}, {"gpus", 2 * 36000}, {"mem", 1536 * 36000}}));
  EXPECT_THAT(notes_of(usage), HasSubstr("requeued runs may be missing"));
  EXPECT_EQ(json("usage --to 18000")["total"]["used"]["cpus"], 2 * 3600);
}

TEST_F(Import, RequestedMemoryIsForEachCoreOrNodeAsItsLetterSays) {
  const auto memory_of = [&](const std::string& request) {
    return used_in(
        "JobID|User|Account|Submit|Start|Elapsed|State|NNodes|NCPUS|ReqMem\n1|u1|a|0|0|00:00:01|COMPLETED|2|8|" +
        request + "\n")["mem"];
  };
  EXPECT_EQ(memory_of("5000Mc"), 40000);
  EXPECT_EQ(memory_of("5000Mn"), 10000);
  EXPECT_EQ(memory_of("5000M"), 5000);
  EXPECT_EQ(memory_of("2147486648Mn"), 24000);
  EXPECT_THAT(notes_of(json("usage")), AllOf(HasSubstr("GPUs are not counted"), HasSubstr("sacct -a -X -D -P")));
}

TEST_F(Import, DumpsThatRepeatOverlapOrComeMidRunGiveTheFinalTotals) {
  const std::string one = "1|1|u1|a|0|0|100|00:00:00|COMPLETED|cpu=1\n";
  const std::string two = "2_1|3|u1|a|5|10|200|00:00:00|COMPLETED|cpu=2\n";
  const std::string three = "2_2|2|u2|a|5|200|300|00:00:00|FAILED|cpu=2\n";
  const std::string mid_run =
      dump(one + "2_1|3|u1|a|5|10|Unknown|00:00:00|RUNNING|cpu=2\n2_[2]|2|u2|a|5|Unknown|Unknown|00:00:00|PENDING|\n");
  const std::string final = dump(one + two + three);
  const std::string without_raw_ids =
      "JobID|User|Account|Submit|Start|End|State|AllocTRES\n2_1|u1|a|5|10|200|COMPLETED|cpu=2\n";
  const Json expected = usage_of({final})["rows"];
  EXPECT_EQ(row_of(expected, "user", "u1")["used"]["cpus"], 480);
  for (const std::vector<std::string>& files :
       std::vector<std::vector<std::string>>{{final, final},
                                             {dump(two + three), dump(one + two)},
                                             {mid_run, final},
                                             {final, mid_run},
                                             {without_raw_ids, final},
                                             {final + final}}) {
    EXPECT_EQ(usage_of(files)["rows"], expected);
    EXPECT_EQ(json("verify")["ok"], true);
  }
}

TEST_F(Import, ABarInAJobsNameShiftsNoColumn) {
  const Json usage =
      usage_of({"JobID|JobName|User|Account|Submit|SubmitLine|Start|End|State|AllocTRES\n"
                "1|a|b||\"c|u1|eng|1700000000|sbatch -J a|b||\"c|1700000000|1700000010|COMPLETED|cpu=3\n"});
  EXPECT_EQ(usage["rows"], Json::parse(R"([{"user": "u1", "role": "eng", "jobs": 1, "used": {"cpus": 30}}])"));
}

TEST_F(Import, ADumpThatHasLostInformationIsRefusedWithTheCommandToUse) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"JobID    User  Account  State\n-------- ----- -------- -----\n", "fixed-width"},
      {"JobID,User,Account,Start,End,AllocTRES\n1,u1,a,0,1,cpu=1,mem=1G\n", "also occurs within values"},
      {dump("1|1|u1|a|0|0|1|00:00:00|COMPLETED|cpu=1,mem=1.46G\n"), "was rounded"},
      {dump("1|1|u1|a|2026-11-01T00:30:00|2026-11-01T01:30:00|2026-11-01T01:10:00|00:00:00|COMPLETED|cpu=1\n"),
       "dump:2: Start: \"2026-11-01T01:30:00\" is ambiguous"}};
  for (const auto& [file, cause] : cases) {
    EXPECT_THAT(refusal_of(file, "--tz America/New_York"),
                AllOf(HasSubstr(cause), HasSubstr("TZ=UTC sacct -a -X -D -P")));
  }
}

TEST_F(Import, AccountsNodesAndPartitionsShapeTheHistoryEvenIfTheyComeLater) {
  write(
      "assoc",
      "Cluster|Account|User|ParentName|Share|GrpTRES\nc|root|||1|\nc|eng||root|60|\nc|ui||eng|30|cpu=8\nc|ui|u1||2|\n");
  write("sinfo", "n1|16|1024|(null)\nn2|16|1024|gpu:a100:2(S:0),gpu:v100:1\nn2|16|1024|gpu:a100:2(S:0),gpu:v100:1\n");
  usage_of({"1|u1|ui|gpu|0|10|1\n2|u1|ui|batch|0|10|100\n"},
           "--header JobID,User,Account,Partition,Start,End,NCPUS --partition gpu");
  output("import --accounts assoc --nodes sinfo");
  EXPECT_EQ(row_of(json("usage --by role")["rows"], "role", "eng/ui")["used"]["cpus"], 10);
  const Json info = json("info");
  EXPECT_EQ(info["cluster"], Json({{"cpus", 32}, {"gpus", 3}, {"mem", 2048}}));
  EXPECT_EQ(info["policy"]["roles"]["eng/ui"],
            Json::parse(R"({"weight": 30, "limit": "cpus:8", "users": {"u1": {"weight": 2}}})"));
  write("nodes.csv", "Agent;CPUs\nsmall;4\nTotal;4\n");
  output("import --nodes nodes.csv --since 5");
  EXPECT_EQ(json("info")["cluster"], Json({{"cpus", 4}}));
  EXPECT_EQ(json("info --to 5")["agents"], 2);
}

TEST_F(Import, SwfMapsUnknownsAndCountsAPreemptedJobOnce) {
  const std::string rest = " -1 -1 -1 -1 -1\n";
  const std::string jobs = "1 0 5 10 4 1.5 -1 4 60 -1 5 6 -1" + rest + "2 0 9 0 -1 -1 -1 2 60 -1 5 6 2" + rest +
                           "3 -1 -1 7 1 -1 -1 1 -1 -1 1 6 2" + rest + "4 20 0 30 1 -1 -1 1 -1 -1 1 7 2" + rest +
                           "4 20 0 10 1 -1 -1 1 -1 -1 2 7 2" + rest + "4 -1 5 20 1 -1 -1 1 -1 -1 3 7 2" + rest;
  const Json usage = usage_of({"; UnixStartTime: 86400\n; MaxNodes: 2\n; MaxProcs: 3\n; Preemption: Double\n" + jobs});
  EXPECT_EQ(row_of(usage["rows"], "role", "unknown")["used"]["cpus"], 40);
  EXPECT_EQ(row_of(usage["rows"], "user", "u7")["used"]["cpus"], 30);
  EXPECT_EQ(usage["from"], "1970-01-02T00:00:00Z");
  EXPECT_THAT(notes_of(usage), HasSubstr("left out: 1"));
  EXPECT_THAT(notes_of(json("info")), HasSubstr("it reaches 4 cpus where the cluster has 3"));
  EXPECT_THAT(notes_of(usage_of({jobs})), AllOf(HasSubstr("count from 1970"), HasSubstr("states no cluster")));
  EXPECT_THAT(notes_of(json("replay")), HasSubstr("peak recorded use, cpus:4"));
}

TEST_F(Import, FilesAsPeopleSaveThemGiveTheSameResult) {
  const Json clean =
      usage_of({"job,user,role,submit,start,end,cpus\n1,ünal,研究,2026-03-14T09:00:00,2026-03-14T14:00:00,2026-03-"
                "15T00:00:00,1.5\n"})["rows"];
  EXPECT_EQ(clean[0]["used"]["cpus"], 54000);
  for (const char* file : {"\xEF\xBB\xBFJob,User,Role,Submit,Start,End,CPUs\r\n1,ünal,研究,2026-03-14 09:00,2026-03-14 "
                           "14:00,2026-03-15,1.5\r\n",
                           "March jobs;;\n\ncpus;end;start;submit;role;user;job\n;;;;;;\n1,5;15.03.2026;14.03.2026 "
                           "14:00;14.03.2026 09:00;研究;ünal;1\n",
                           "job\tuser\trole\tsubmit\tstart\tend\tcpus\r1\t ünal \t研究\t3/14/2026 9:00 AM\t14 Mar 2026 "
                           "2:00 PM\t2026/3/15\t1.50\r",
                           "\"job\",\"note\",\"user\",\"role\",\"submit\",\"start\",\"end\",\"cpus\"\n1,\"two\nlines\","
                           "ünal,研究,\"March 14, 2026\",2026-03-14T15:00:00+01:00,1773532800.0,15e-1"}) {
    EXPECT_EQ(usage_of({file})["rows"], clean) << file;
  }
  EXPECT_THAT(refusal_of("job,start,end,cpus\n1,03/04/2026,,1\n"),
              HasSubstr("dump:2: start: \"03/04/2026\" is ambiguous"));
  EXPECT_THAT(refusal_of("job;start;end;mem\n1;0;1;1.024\n"), HasSubstr("\"1.024\" is ambiguous"));
  EXPECT_THAT(refusal_of("job,start,end,cpus\n1,46095.375,46095.5,1\n"), HasSubstr("numbers of days"));
  EXPECT_THAT(refusal_of("job,submit,start,end,cpus\n1,46095.375,2026-03-14 10:00,,1\n"), HasSubstr("numbers of days"));
  EXPECT_THAT(refusal_of("job;start;end;mem\n1;0;1;1,024\n"), HasSubstr("\"1,024\" is ambiguous"));
  EXPECT_THAT(refusal_of("job,user,start,end,cpus\n1,m\xFCller,0,1,1\n"), HasSubstr("not UTF-8"));
}

TEST_F(Import, ColumnsAreRenamedAndScaledAndBadRowsAreSkippedOnlyOnRequest) {
  const std::string file = "id,owner,start,end,millicores,tasks\n1,u1,0,10,500,3\n2,u1,0,10,many,1\n3,u1,0\n";
  const std::string flags = "--column job=id --column user=owner --column cpus=millicores --scale cpus=0.001";
  EXPECT_THAT(refusal_of(file, flags), HasSubstr("dump:3: \"many\" is not a number"));
  const Json usage = usage_of({file}, flags + " --skip-bad-rows");
  EXPECT_EQ(usage["total"]["used"]["cpus"], 15);
  EXPECT_THAT(notes_of(usage), HasSubstr("Bad rows that were skipped: 2"));
}

TEST_F(Import, AMesosStateGivesTasksAgentsAndWhoPays) {
  const std::string state =
      R"({"slaves": [{"id": "s1", "resources": {"cpus": 7.999999999999999, "ports": "[1-2]"}, "reserved_resources": {"web": {"cpus": 2}}}],
      "frameworks": [{"id": "f1", "name": "x", "user": "root", "principal": "team", "role": "web",
        "tasks": [{"id": "t", "framework_id": "f1", "slave_id": "s1", "state": "TASK_RUNNING", "resources": {"cpus": 1},
                   "labels": [{"key": "owner", "value": "u1"}], "statuses": [{"state": "TASK_RUNNING", "timestamp": 150}]}],
        "completed_tasks": [{"id": "t", "framework_id": "f1", "slave_id": "gone", "state": "TASK_KILLED", "resources": {"cpus": 2},
                             "statuses": [{"state": "TASK_RUNNING", "timestamp": 100}, {"state": "TASK_KILLED", "timestamp": 200}]},
                            {"id": "u", "framework_id": "f1", "slave_id": "s1", "state": "TASK_LOST", "resources": {"cpus": 9},
                             "statuses": [{"state": "TASK_LOST", "timestamp": 120}]}]}]})";
  const std::string weights = R"([{"role": "web", "weight": 2.5}])";
  const std::string quota =
      R"({"configs": [{"role": "web", "guarantees": {"cpus": {"value": 1}}, "limits": {"gpus": {"value": 0}}}]})";
  EXPECT_EQ(row_of(usage_of({Json::parse(state).dump(), weights, quota})["rows"], "user", "root")["used"]["cpus"], 250);
  EXPECT_EQ(json("info")["cluster"]["cpus"], 8);
  EXPECT_EQ(json("info")["policy"]["roles"]["web"],
            Json::parse(R"({"weight": 2.5, "guarantee": "cpus:1;", "limit": "gpus:0;"})"));
  EXPECT_THAT(json("replay")["notes"][0].get<std::string>(), HasSubstr("demand is unknown"));
  EXPECT_EQ(usage_of({state}, "--user-from principal")["rows"][0]["user"], "team");
  EXPECT_EQ(row_of(usage_of({state}, "--user-from label:owner")["rows"], "user", "u1")["used"]["cpus"], 50);
}

TEST_F(Import, AMesosEventStreamReadsAlikeWithAndWithoutFraming) {
  const auto update = [](const char* state, int time) {
    return Json{{"type", "TASK_UPDATED"},
                {"task_updated",
                 {{"framework_id", {{"value", "f1"}}},
                  {"status", {{"task_id", {{"value", "t"}}}, {"state", state}, {"timestamp", time}}}}}}
        .dump();
  };
  std::string plain;
  std::string framed;
  for (
      const std::string& message : std::vector<std::string>{
          R"({"type": "SUBSCRIBED", "subscribed": {"get_state": {"get_frameworks": {"frameworks": [{"framework_info": {"id": {"value": "f1"}, "user": "u1"}}]}}}})",
          R"({"type": "TASK_ADDED", "task_added": {"task": {"task_id": {"value": "t"}, "framework_id": {"value": "f1"}, "agent_id": {"value": "s1"},
               "state": "TASK_STAGING", "resources": [{"name": "cpus", "scalar": {"value": 0.5}, "allocation_info": {"role": "web"}}]}}})",
          update("TASK_STARTING", 100), R"({"type": "HEARTBEAT"})", update("TASK_RUNNING", 110),
          update("TASK_FINISHED", 200)}) {
    plain += message + "\n";
    framed += fmt::format("{}\n{}", message.size(), message);
  }
  for (const std::string& stream : {plain, framed}) {
    EXPECT_EQ(usage_of({stream})["rows"],
              Json::parse(R"([{"user": "u1", "role": "web", "jobs": 1, "used": {"cpus": 50}}])"));
  }
}

TEST(Durations, ReadAsPeopleSayThem) {
  using namespace std::chrono_literals;
  EXPECT_EQ(format_duration(7800s), "2h 10m");
  EXPECT_EQ(format_duration(3599'600ms), "1h");
  EXPECT_EQ(format_duration(50h), "2d 2h");
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_THROW(parse_duration("10 minutes"), Error);
}

}  // namespace
}  // namespace fairledger::test
