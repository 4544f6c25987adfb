// The whole of a Slurm job and of its site, and the bills that go by them.
#include <fmt/format.h>

#include "tests/support/import_fixture.h"

namespace fairledger::test {
namespace {

using ::testing::AllOf;
using ::testing::StartsWith;

// Two hours of one job with GPUs of two types, and one hour of a job without.
constexpr const char* two_jobs =
    "JobID|Cluster|User|Account|Partition|QOS|Submit|Start|End|State|NodeList|ReqTRES|AllocTRES|Priority|Reason|"
    "Reservation|JobName\n"
    "1|hpc|ana|vision|gpu|high|1772445600|1772445600|1772452800|CANCELLED by 7|g[1-2]|cpu=8,gres/gpu=4|"
    "billing=100,cpu=8,energy=7200,gres/gpu:a100=3,gres/gpu:v100=1,gres/gpu=4,license/matlab=1,node=2|900|Resources|"
    "course|train\n"
    "2|hpc|bob|physics|cpu|normal|1772445600|1772445600|1772449200|COMPLETED|c1|billing=2,cpu=2,node=1|"
    "billing=2,cpu=2,node=1|5|None||fit\n";

class SlurmSite : public ImportTest {
 protected:
  void write_site(const std::string& folder, const std::string& seen, int age_weight, int shares) {
    shell("mkdir -p " + folder + "/notes && echo any >" + folder + "/notes/todo");
    write(folder + "/a", fmt::format("Configuration data as of {}\nClusterName = hpc\nPriorityWeightAge = {}\n"
                                     "PriorityDecayHalfLife = 14-00:00:00\n",
                                     seen, age_weight));
    write(folder + "/b", "PartitionName=gpu Nodes=g[1-2] MaxTime=04:00:00 PriorityTier=2\n");
    write(folder + "/c",
          "NodeName=g1 CPUTot=8 RealMemory=1000 Gres=gpu:a100:4 Partitions=gpu\n"
          "NodeName=g2 CPUTot=8 RealMemory=1000 Gres=gpu:v100:4 Partitions=gpu\n");
    write(folder + "/d", fmt::format("Cluster|Account|User|ParentName|Partition|Share|GrpTRES|MaxJobs\n"
                                     "hpc|eng||root||{}||\nhpc|vision||eng||1||\nhpc|vision|ana||gpu|1||3\n",
                                     shares));
    write(folder + "/e", "Name|Priority|MaxTRESPU\nhigh|100|gres/gpu=6\n");
    write(folder + "/f",
          "NodeName|TimeStart|TimeEnd|State|Reason\ng2|2026-03-02T03:00:00|2026-03-02T05:00:00|DRAIN|fan\n");
    write(folder + "/g",
          "Name|NodeName|TimeStart|TimeEnd|Flags\ncourse|g[1-2]|2026-03-02T10:00:00|2026-03-02T12:00:00|\n");
    write(folder + "/h", two_jobs);
  }
  Json site(const std::string& flags = "") { return json("info " + flags)["policy"]["slurm"]; }
};

TEST_F(SlurmSite, AJobKeepsAllItsFieldsAlsoThroughTheLog) {
  import(two_jobs);
  const Json jobs = logged("job_observed");
  const Json fields = Json::parse(R"({"cluster": "hpc", "partition": "gpu", "qos": "high", "state": "CANCELLED",
      "nodes": "g[1-2]", "reservation": "course", "name": "train", "priority": 900, "reason": "Resources",
      "requested": "cpus:8;gpus:4"})");
  for (const auto& [key, value] : fields.items()) {
    EXPECT_EQ(jobs[0][key], value) << key;
  }
  usage_of({output("log")});
  EXPECT_EQ(logged("job_observed"), jobs);
}

TEST_F(SlurmSite, ReportsShowFurtherResourcesOnlyWhenAsked) {
  import(two_jobs, "--agent-count 1 --agent-resources 'cpus:16;gpus:4'");
  EXPECT_THAT(output("usage --format csv"), StartsWith("user,jobs,used_cpus_s,used_gpus_s,ledger"));
  const Json chosen = Json::parse(R"({"billing": 727200, "gpus/a100": 21600, "license/matlab": 7200})");
  const std::string flag = "--resources billing,gres/gpu:a100,license/matlab";
  EXPECT_EQ(used(flag), chosen);
  EXPECT_EQ(json("replay " + flag)["baseline"]["used"], chosen);
  EXPECT_EQ(row_of(json("audit " + flag)["rows"], "role", "physics")["used"], Json::parse(R"({"billing": 7200})"));
  EXPECT_EQ(json("replay")["baseline"]["used"], used());
  EXPECT_EQ(used("--resources energy --to 2026-03-02T11:00")["energy"], 3600);
  EXPECT_THAT(refusal("audit --resources energy"), HasSubstr("only `usage`"));
}

TEST_F(SlurmSite, UsageGoesByTheJobsFields) {
  import(two_jobs);
  const Json by_type = json("usage --by gpu_type --resources cpus,gpus,gpus/a100");
  EXPECT_EQ(by_type["rows"], Json::parse(R"([
      {"gpu_type": "a100", "jobs": 1, "used": {"cpus": 43200, "gpus": 21600, "gpus/a100": 21600}},
      {"gpu_type": "none", "jobs": 1, "used": {"cpus": 7200}},
      {"gpu_type": "v100", "jobs": 1, "used": {"cpus": 14400, "gpus": 7200}}])"));
  EXPECT_EQ(by_type["total"]["jobs"], 2);
  EXPECT_EQ(json("usage --by job,state,qos,partition --partition cpu")["rows"], Json::parse(R"([
      {"job": "2", "state": "COMPLETED", "qos": "normal", "partition": "cpu", "jobs": 1, "used": {"cpus": 7200}}])"));
  EXPECT_EQ(used("--qos high")["cpus"], 57600);
  write("rates.toml", "[rates]\nbilling = 0.5\n");
  EXPECT_EQ(json("usage --rates rates.toml")["total"]["cost"], 101);
}

TEST_F(SlurmSite, AnAccountGoesByItsOwnNameAndAnUnknownNameIsRefused) {
  write_site("site", "2026-03-03T00:00:00", 10, 5);
  output("import site");
  EXPECT_EQ(used("--role vision"), used("--role eng/vision"));
  EXPECT_EQ(used("--role vision")["cpus"], 57600);
  EXPECT_THAT(refusal("usage --role visoin"), HasSubstr("The nearest names: \"eng/vision\""));
  EXPECT_EQ(used("--user Ana"), used("--user ana"));
  EXPECT_THAT(output("usage --user ana --from 2027-01-01"), Not(HasSubstr("never seen")));
  usage_of({"job,user,role,start,end,cpus\n1,u,a/x,100,200,1\n2,u,b/x,100,200,1\n3,u,b/y,100,200,1\n"});
  EXPECT_EQ(used("--role y")["cpus"], 100);
  EXPECT_THAT(refusal("usage --role x"), AllOf(HasSubstr("a/x"), HasSubstr("b/x")));
}

TEST_F(SlurmSite, AFolderIsReadByContentAndAnUnknownFileIsRefusedByName) {
  write_site("site", "2026-03-03T00:00:00", 10, 5);
  write("site/shopping", "milk and eggs\n");
  EXPECT_THAT(refusal("import site"), HasSubstr("site/shopping"));
  shell("rm site/shopping");
  output("import site");
  const Json slurm = site();
  EXPECT_EQ(slurm["PriorityDecayHalfLife"], "14-00:00:00");
  EXPECT_EQ(slurm["partition"]["gpu"],
            Json::parse(R"({"MaxTime": "04:00:00", "Nodes": "g[1-2]", "PriorityTier": "2"})"));
  EXPECT_EQ(slurm["qos"]["high"]["MaxTRESPerUser"], "gres/gpu=6");
  EXPECT_EQ(slurm["account"]["vision"]["user"]["ana"]["partition"]["gpu"]["MaxJobs"], "3");
  EXPECT_EQ(logged("agent_added")[0]["resources"], "cpus:8;gpus:4;gpus/a100:4;mem:1000");
  EXPECT_EQ(logged("outage").size(), 2);
  EXPECT_EQ(json("verify")["ok"], true);
}

TEST_F(SlurmSite, ASlurmConfSaysTheSameAsScontrol) {
  write_site("site", "2026-03-03T00:00:00", 10, 5);
  output("import site/a site/b site/c");
  write("nodes.conf",
        "NodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=1000\n"
        "nodename=g1 Gres=gpu:a100:4\nNodeName=g2 \\\n  Gres=gpu:v100:4\n");
  write("slurm.conf",
        "# ours\nClusterName=hpc\npriorityweightage=10  # low\nPriorityDecayHalfLife=14-0\n"
        "Include nodes.conf\nPartitionName=gpu Nodes=ALL MaxTime=240 PriorityTier=2\n");
  output("import slurm.conf --ledger conf");
  Json stated = site("--ledger conf");
  EXPECT_EQ(stated["node"]["g2"]["Sockets"], "2");
  stated.erase("node");  // the dump does not give the sockets
  EXPECT_EQ(stated, site());
  EXPECT_EQ(json("info --ledger conf")["cluster"], json("info")["cluster"]);
}

TEST_F(SlurmSite, ASettingNeverBecomesPartOfAName) {
  write("pasted.conf", "ClusterName=hpc\nNodeName=g1\u00a0CPUs=8\nPartitionName=gpu\u00a0Nodes=g1\n");
  output("import pasted.conf");
  EXPECT_EQ(json("info")["cluster"]["cpus"], 8);
  EXPECT_EQ(site()["partition"]["gpu"]["Nodes"], "g1");
  write("quoted.conf", "ClusterName=hpc\nNodeName=\"g1 CPUs=8\"\n");
  EXPECT_THAT(refusal("import quoted.conf"), AllOf(HasSubstr("quoted.conf:2"), HasSubstr("check the quotes")));
}

TEST_F(SlurmSite, AChangeHoldsFromItsFirstSightingInEitherOrder) {
  write_site("march", "2026-03-03T00:00:00", 10, 5);
  write_site("april", "2026-04-03T00:00:00", 20, 7);
  for (const auto& [first, second] : {std::pair("march", "april"), {"april", "march"}}) {
    shell("rm -rf ledger");
    output(fmt::format("import {}", first));
    output(fmt::format("import {}", second));
    for (const auto& [until, weight, shares] :
         {std::tuple("2026-01-01", "10", 5), {"2026-04-02", "10", 5}, {"2026-04-04", "20", 7}}) {
      const Json policy = json(fmt::format("info --to {}", until))["policy"];
      EXPECT_EQ(policy["slurm"]["PriorityWeightAge"], weight) << first << until;
      EXPECT_EQ(policy["roles"]["eng"]["weight"], shares) << first << until;
    }
  }
}

TEST_F(SlurmSite, AccountsOrNodesThatChangeThePastSaySo) {
  write("before", "Account|User|ParentName|Share\neng||root|1\nsci||root|1\nvision||eng|1\n");
  write("after", "Account|User|ParentName|Share\neng||root|1\nsci||root|1\nvision||sci|1\n");
  write("small", "agent,cpus\nn1,16\n");
  write("large", "agent,cpus\nn1,32\n");
  EXPECT_THAT(import(two_jobs, "--accounts before --nodes small"), Not(HasSubstr("--since")));
  EXPECT_THAT(output("import --accounts after --nodes large --since 2026-04-01"), Not(HasSubstr("--since")));
  EXPECT_THAT(notes_of(json("import --accounts after")), AllOf(HasSubstr("move 16 CPU-hours"), HasSubstr("--since")));
  EXPECT_THAT(notes_of(json("import --nodes large")), HasSubstr("--since"));
}

// The shapes are those of Slurm's parsers dbv0.0.37 (21.08), v0.0.39 (23.02) and v0.0.40 on (23.11 to 25.x).
TEST_F(SlurmSite, EachShapeOfSacctsJsonGivesTheSameJob) {
  const auto dump_of = [](bool wraps_numbers, bool lists_states) {
    const auto number = [&](std::int64_t value) {
      return wraps_numbers ? Json{{"set", true}, {"infinite", false}, {"number", value}} : Json(value);
    };
    const Json tres = Json::parse(R"([{"type": "cpu", "name": null, "id": 1, "count": 4},
        {"type": "mem", "name": "", "id": 2, "count": 2048}, {"type": "energy", "name": "", "id": 3, "count": -2},
        {"type": "gres", "name": "gpu", "id": 1001, "count": 1}, {"type": "gres", "name": "gpu:a100", "id": 1002, "count": 1}])");
    const Json job{
        {"job_id", 12},
        {"cluster", "hpc"},
        {"user", "ana"},
        {"account", "vision"},
        {"partition", "gpu"},
        {"qos", "high"},
        {"nodes", "g1"},
        {"priority", number(9)},
        {"submit_line", "sbatch --token=hush"},
        {"array", {{"job_id", 10}, {"task_id", number(2)}, {"task", ""}}},
        {"state", {{"current", lists_states ? Json::array({"COMPLETED"}) : Json("COMPLETED")}, {"reason", "None"}}},
        {"time",
         {{"submission", 1772445600},
          {"eligible", 1772445600},
          {"start", 1772445700},
          {"end", 1772445800},
          {"elapsed", 100},
          {"suspended", 0},
          {"limit", number(30)}}},
        {"tres", {{"allocated", tres}, {"requested", tres}}}};
    return Json{
        {"meta", {{lists_states ? "slurm" : "Slurm", {{"release", "x"}}}}}, {"errors", Json::array()}, {"jobs", {job}}}
        .dump(1);
  };
  usage_of(
      {"JobID|JobIDRaw|Cluster|User|Account|Partition|QOS|Submit|Start|End|State|NodeList|AllocTRES|Timelimit|"
       "Priority\n"
       "10_2|12|hpc|ana|vision|gpu|high|1772445600|1772445700|1772445800|COMPLETED|g1|"
       "cpu=4,gres/gpu:a100=1,gres/gpu=1,mem=2G|00:30:00|9\n"});
  const Json from_table = logged("job_observed");
  ASSERT_EQ(from_table.size(), 1);
  for (const auto& [wraps, lists] : {std::pair(false, false), {true, false}, {true, true}}) {
    usage_of({dump_of(wraps, lists)});
    EXPECT_EQ(logged("job_observed"), from_table);
    EXPECT_THAT(output("log"), Not(HasSubstr("hush")));
  }
}

}  // namespace
}  // namespace fairledger::test
