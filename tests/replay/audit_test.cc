// Planted incidents: each must be found with its tenant, period, amount, holder and cause, and accuse nobody else.
#include <fmt/format.h>

#include "tests/support/program.h"

namespace fairledger::test {
namespace {

class Audit : public ProgramTest {
 protected:
  void script(const std::string& lines) {
    write("script.jsonl", events(lines));
    output("run script.jsonl --script");
  }
  // "kind tenant from..to shortfall by cause held by holder", in CPU-seconds, sorted.
  std::vector<std::string> findings(const std::string& flags = "", const std::string& by = "role") {
    std::vector<std::string> lines;
    const Json report = json("audit --by " + by + " " + flags);
    for (const Json& finding : report["findings"]) {
      std::string line =
          fmt::format("{} {} {}..{} {}", finding["kind"].get<std::string>(), finding[by].get<std::string>(),
                      finding["from"].get<std::string>().substr(11, 5), finding["to"].get<std::string>().substr(11, 5),
                      finding["shortfall"].value("cpus", 0));
      int explained = 0;
      for (const auto& [cause, amounts] : finding["causes"].items()) {
        line += " " + cause;
        explained += amounts.value("cpus", 0);
      }
      EXPECT_EQ(explained, finding["shortfall"].value("cpus", 0));
      for (const Json& holder : finding["held_by"]) {
        line += fmt::format(" by {} {}", holder[by].get<std::string>(), holder["excess"].value("cpus", 0));
      }
      lines.push_back(line);
    }
    std::ranges::sort(lines);
    return lines;
  }
  using Lines = std::vector<std::string>;
};

TEST_F(Audit, WhatADeclineKeepsStaysWithTheUserThatItWasOfferedTo) {
  script(R"(0 agent_added agent=n1 resources=cpus:4
            0 framework_added framework=f roles=["a"] user=ada
            0 cycle
            10 decline framework=f role=a agent=n1 keep=cpus:3 user=bob
            110 agent_removed agent=n1)");
  const Json rows = json("usage --by user")["rows"];
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(row_of(rows, "user", "ada")["offered_unused"]["cpus"], 4 * 10 + 3 * 100);
}

TEST_F(Audit, EveryReportTakesManyResourceNames) {
  std::string resources = "cpus:1";
  for (int licence = 0; licence < 200; ++licence) {
    resources += fmt::format(";license/l{}:1", licence);
  }
  write("jobs.jsonl", events(fmt::format(R"(0 agent_added agent=n1 resources={0}
      0 framework_added framework=f roles=["a","b"]
      0 job_submitted job=1 framework=f role=a resources={0} duration_s=1000
      0 job_submitted job=2 framework=f role=b resources={0} duration_s=1000)",
                                         resources)));
  output("run jobs.jsonl --set offers.chunk=task");
  EXPECT_EQ(row_of(json("audit --series")["rows"], "role", "b")["shortfall"]["license/l199"], 500);
  EXPECT_EQ(json("replay")["baseline"]["shortfall"]["license/l199"], 500);
  EXPECT_EQ(json("status")["cluster"].size(), 201U);
}

TEST_F(Audit, TheLargestAmountsNeitherOverflowNorLeaveAResidue) {
  std::string lines = "0 agent_added agent=n1 resources=cpus:1e15\n0 framework_added framework=f roles=[\"a\"]\n";
  for (int job = 0; job < 10; ++job) {
    lines += fmt::format("0 job_submitted job=j{} framework=f role=a resources=cpus:1e15;disk:1e15\n", job);
  }
  lines += "0 job_submitted job=small framework=f role=a resources=cpus:0.001\n";
  for (int job = 0; job < 10; ++job) {
    lines += fmt::format("1000 job_cancelled job=j{}\n", job);
  }
  script(lines);
  EXPECT_THAT(output("status --as-of 14 --format json"), HasSubstr(R"("waiting": {"cpus": 10000000000000000.001, )"));
  EXPECT_EQ(json("status")["roles"][0]["waiting"], Json({{"cpus", 0.001}}));
  const Json audit = json("audit --series");
  EXPECT_NEAR(audit["rows"][0]["shortfall"]["cpus"].get<double>(), 1e18, 1e6);
  EXPECT_NEAR(audit["rows"][0]["shortfall"]["disk"].get<double>(), 1e18, 1e6);
  EXPECT_THAT(audit.dump(), Not(::testing::ContainsRegex("[:,[ ]-[0-9]")));

  std::string jobs = "job,submit,start,end,cpus,disk\n";
  for (int job = 0; job < 12; ++job) {
    jobs += fmt::format("{},0,1000,2000,1,1e15\n", job);
  }
  write("jobs.csv", jobs);
  output("import jobs.csv --agent-count 1 --agent-resources cpus:12 --ledger imported");
  const Json row = json("audit --series --ledger imported")["rows"][0];
  EXPECT_EQ(row["used"]["disk"], 1.2e19);
  EXPECT_EQ(row["shortfall"]["disk"], 1.2e19);
  EXPECT_EQ(json("status --ledger imported")["roles"][0]["used"]["disk"], 12'000'000'000'000'000);
  EXPECT_THAT(refusal("audit --agent-count 20 --agent-resources cpus:1e15 --ledger imported"), HasSubstr("10^15"));
}

constexpr const char* two_roles = R"(0 agent_added agent=n1 resources=cpus:8;mem:8192
    0 framework_added framework=fa roles=["a"]
    0 framework_added framework=fb roles=["b"]
)";

TEST_F(Audit, OneUserFillsTheClusterAndASecondArrives) {
  write("jobs.csv", "job,user,role,submit,start,end,cpus\nbig,u1,a,0,0,7200,10\nlate,u2,b,3600,7200,10800,10\n");
  output("import jobs.csv --agent-count 1 --agent-resources cpus:10");
  EXPECT_EQ(findings("", "user"), Lines{"starvation u2 01:00..02:00 18000 others_tasks by u1 18000"});
  EXPECT_EQ(findings("--set roles.b.weight=4"), Lines{"starvation b 01:00..02:00 28800 others_tasks by a 28800"});
  EXPECT_EQ(findings("--for 61m"), Lines{});
  const Json report = json("audit");
  EXPECT_EQ(report["findings"][0]["held_by"][0]["jobs"][0]["job"], "big");
  EXPECT_EQ(row_of(report["rows"], "role", "a")["entitled"]["cpus"], 54000);
  EXPECT_THAT(report["notes"][0].get<std::string>(), HasSubstr("another scheduler's history"));
  EXPECT_THAT(shell(report["findings"][0]["next"]).out, HasSubstr("had 0 CPUs. The role was entitled to 5 CPUs"));
  EXPECT_THAT(json("explain --job late")["summary"],
              ::testing::AllOf(HasSubstr("started after 1h"), HasSubstr("\"big\"")));
  EXPECT_EQ(fairledger("audit --fail-on-findings").status, 1);
}

TEST_F(Audit, AFrameworkNeverAnswersItsOffers) {
  script(two_roles + std::string(R"(0 cycle
      0 job_submitted job=j framework=fb role=b resources=cpus:1;mem:1024 tasks=8
      3600 cycle)"));
  EXPECT_EQ(findings(), (Lines{"hoarding a 00:00..01:00 14400 others_offers by a 14400",
                               "starvation a 00:00..01:00 14400 own_answers",
                               "starvation b 00:00..01:00 14400 others_offers by a 14400"}));
}

TEST_F(Audit, ARoleEntitledToFourCoresIsOffered48) {
  std::string lines = "0 agent_added agent=n1 resources=cpus:48\n";
  for (int team = 10; team < 22; ++team) {
    lines += fmt::format("0 framework_added framework=f{0} roles=[\"t{0}\"]\n", team);
  }
  script(lines + R"(0 cycle
      0 accept framework=f10 role=t10 agent=n1 tasks=[{"task":"t","resources":"cpus:48"}]
      3600 task_ended task=t)");
  const Lines found = findings();
  ASSERT_EQ(found.size(), 12U);
  EXPECT_EQ(found[0], "overshoot t10 00:00..01:00 158400 others_tasks by t10 158400");
  EXPECT_EQ(found[11], "starvation t21 00:00..01:00 14400 others_tasks by t10 158400");
}

TEST_F(Audit, AGuaranteeGoesUnmetAndALimitIsBreached) {
  script(two_roles + std::string(R"(0 job_submitted job=big framework=fa role=a resources=cpus:4
      0 cycle
      0 accept framework=fa role=a agent=n1 tasks=[{"task":"t1","job":"big","resources":"cpus:4"}] refuse_seconds=1e6
      0 job_submitted job=j framework=fb role=b resources=cpus:1 tasks=8
      0 cycle
      0 accept framework=fb role=b agent=n1 tasks=[{"task":"t2","job":"j","resources":"cpus:1","count":4}]
      1800 policy_changed patch={"roles":{"b":{"guarantee":"cpus:6"}}}
      3600 policy_changed patch={"roles":{"b":null,"a":{"limit":"cpus:3"}}}
      3660 cycle)"));
  EXPECT_EQ(findings(), (Lines{"breached_limit a 01:00..01:01 60 others_tasks by a 60",
                               "unmet_guarantee b 00:30..01:00 3600 others_tasks by a 3600"}));
}

TEST_F(Audit, FreeResourcesLieInPiecesTooSmallForTheWaitingJob) {
  write("pieces.jsonl", events(R"(0 agent_added agent=n1 resources=cpus:8
      0 agent_added agent=n2 resources=cpus:8
      0 framework_added framework=fa roles=["a"]
      0 framework_added framework=fb roles=["b"]
      0 job_submitted job=spread framework=fa role=a resources=cpus:5 tasks=2 duration_s=3660
      60 job_submitted job=wide framework=fb role=b resources=cpus:4 duration_s=60)"));
  output("run pieces.jsonl");
  EXPECT_EQ(findings(), Lines{"starvation b 00:01..01:01 14400 fragmented"});
  EXPECT_EQ(json("replay")["baseline"]["shortfall"]["cpus"], 14400);
}

TEST_F(Audit, DowntimeRefusalHeadroomAndIdlenessAreToldApart) {
  script(two_roles + std::string(R"(0 suppress framework=fa
      0 job_submitted job=j framework=fb role=b resources=cpus:8
      0 downtime until=600
      1200 cycle
      1200 decline framework=fb role=b agent=n1 refuse_seconds=1e6
      1800 revive framework=fb
      1800 policy_changed patch={"roles":{"absent":{"guarantee":"cpus:8"}}}
      2400 cycle)"));
  const Json causes = row_of(json("audit")["findings"], "role", "b")["causes"];
  for (const char* cause : {"downtime", "idle", "own_answers", "held_back"}) {
    EXPECT_EQ(causes.value(cause, Json()), Json({{"cpus", 4800}})) << cause;
  }
}

TEST_F(Audit, FrameworksThatDeclineInTurnAreNamed) {
  std::string lines = R"(0 agent_added agent=n1 resources=cpus:8
      0 framework_added framework=fa roles=["a"]
      0 framework_added framework=fb roles=["b"]
      0 framework_added framework=fz roles=["z"]
      0 job_submitted job=j framework=fz role=z resources=cpus:1 tasks=9
      0 policy_changed patch={"roles":{"z":{"weight":0.001}}}
      0 suppress framework=fa
      0 suppress framework=fb
      0 cycle
      0 accept framework=fz role=z agent=n1 tasks=[{"task":"t","job":"j","resources":"cpus:1"}] refuse_seconds=0
      0 revive framework=fa
      0 revive framework=fb
)";
  for (int minute = 0; minute <= 20; ++minute) {
    lines += fmt::format("{0} cycle\n{0} decline framework=f{1} role={1} agent=n1 refuse_seconds=90\n", minute * 60,
                         minute % 2 == 0 ? "a" : "b");
  }
  script(lines);
  EXPECT_EQ(findings(), Lines{"starvation z 00:01..00:20 7980 others_offers by b 4200 by a 3780"});
}

TEST_F(Audit, ABacklogForGpusTakesNoCpusFromASibling) {
  write("jobs.csv",
        "job,role,submit,start,end,cpus,gpus\n1,other,0,0,3600,96,0\n2,lab/cpu,0,,3600,48,0\n"
        "3,lab/gpu,0,0,3600,4,4\n4,lab/gpu,0,,3600,4,4\n5,lab/gpu,0,,3600,4,4\n");
  output("import jobs.csv --agent-count 1 --agent-resources 'cpus:100;gpus:4'");
  const Json finding = json("audit")["findings"][0];
  EXPECT_EQ(finding["shortfall"]["cpus"], 48 * 3600);
  EXPECT_EQ(finding["held_by"][0]["role"], "other");
}

TEST_F(Audit, ATenantThatIsAloneHasNoExcess) {
  write("jobs.csv", "job,role,submit,start,end,cpus,gpus\n1,a,0,0,3600,90,4\n2,a,0,0,3600,5,0\n3,a,0,,3600,80,0\n");
  output("import jobs.csv --agent-count 1 --agent-resources 'cpus:100;gpus:4'");
  EXPECT_EQ(json("audit")["rows"][0]["excess"], Json::object());
}

TEST_F(Audit, AnIncidentOpensWithThoseWhoWentShort) {
  output("run $SOURCE/examples/week.jsonl");
  const Json found = json("audit --top 4")["findings"];
  Lines kinds;
  for (const Json& finding : found) {
    EXPECT_EQ(finding["incident"], 1);
    kinds.push_back(finding["kind"].get<std::string>() + " " + finding["role"].get<std::string>());
  }
  EXPECT_EQ(kinds, (Lines{"starvation research", "starvation studio", "overshoot data", "hoarding data"}));
}

TEST_F(Audit, AFairHistoryAndAnIdleTenantYieldNoFinding) {
  script(two_roles + std::string(R"(0 framework_added framework=idle roles=["c"]
      0 suppress framework=idle
      0 policy_changed patch={"offers":{"chunk":"50%"}}
      0 cycle
      0 accept framework=fa role=a agent=n1 tasks=[{"task":"t1","resources":"cpus:4;mem:4096"}]
      0 accept framework=fb role=b agent=n1 tasks=[{"task":"t2","resources":"cpus:4;mem:4096"}]
      7200 cycle)"));
  EXPECT_EQ(findings("--below 100% --for 1s --fail-on-findings"), Lines{});
  EXPECT_THAT(output("audit"), HasSubstr("No findings"));
}

TEST_F(Audit, WhereDemandIsUnknownItSaysSoFirstAndNotThatAllIsWell) {
  write(
      "log.jsonl",
      events(
          R"(0 job_observed job=t1 user=u1 role=a framework=fa resources=cpus:8 start=0 end=3600 queued=false wait_known=false
      3600 job_observed job=t2 user=u2 role=b framework=fb resources=cpus:8 start=3600 end=7200 queued=false wait_known=false)"));
  output("import log.jsonl");
  EXPECT_THAT(output("audit"), ::testing::AllOf(::testing::StartsWith("The record has tasks but no queue"),
                                                Not(HasSubstr("No findings"))));
  EXPECT_EQ(findings("--assume fb=backlogged --assume fa=satisfied"),
            Lines{"starvation b 00:00..01:00 14400 others_tasks by a 14400"});
  EXPECT_EQ(json("replay --assume fb=backlogged")["baseline"]["wait_max_s"], 3600);
}

TEST_F(Audit, APeriodTooShortForAFindingSaysSo) {
  write("jobs.csv", "job,role,submit,start,end,cpus\n1,a,0,0,200,1\n2,b,0,200,300,1\n");
  output("import jobs.csv");
  EXPECT_THAT(notes_of(json("audit")), HasSubstr("shorter than the 10m"));
  EXPECT_EQ(json("audit --for 1m")["findings"].size(), 1);
}

TEST_F(Audit, ADayFromASnapshotIsThatDayOfTheWhole) {
  output("run $SOURCE/examples/week.jsonl --set offers.timeout_s=5");
  const auto findings_of_friday = [&](const std::string& flags) {
    Json found = json("audit --top 1000 " + flags)["findings"];
    std::ranges::for_each(found, [](Json& finding) { finding.erase("incident"); });
    found.erase(std::remove_if(found.begin(), found.end(),
                               [](const Json& f) { return !f["from"].get<std::string>().starts_with("2026-03-06"); }),
                found.end());
    return found;
  };
  EXPECT_THAT(output("verify"), Not(HasSubstr(" 0 snapshots")));
  EXPECT_FALSE(findings_of_friday("").empty());
  EXPECT_EQ(findings_of_friday("--from 2026-03-06 --to 2026-03-07"), findings_of_friday(""));
}

TEST_F(Audit, ExplainShowsACycleChunkByChunkWithWhatDecided) {
  script(two_roles +
         std::string(R"(0 policy_changed patch={"offers":{"chunk":"25%"},"roles":{"a":{"limit":"cpus:2;mem:2048"}}}
      0 cycle
      0 decline framework=fb role=b agent=n1
      1 cycle)"));
  const auto steps_of = [&](int cycle) {
    Lines lines;
    const Json explained = json(fmt::format("explain --cycle {}", cycle));
    for (const Json& step : explained["cycles"][0]["steps"]) {
      lines.push_back(fmt::format("{} {} {}", step["framework"].get<std::string>(), step["shares"][0]["share"].dump(),
                                  step["verdict"].get<std::string>()));
    }
    return lines;
  };
  EXPECT_EQ(steps_of(1), (Lines{"fa 0 granted", "fb 0 granted", "fa 0.25 limit", "fb 0.25 granted", "fb 0.5 granted"}));
  EXPECT_EQ(steps_of(2), (Lines{"fb 0 filter", "fa 0.25 limit"}));
}

TEST_F(Audit, WhatTheLedgerDoesNotHaveIsRefusedClearly) {
  output("run $SOURCE/examples/week.jsonl");
  EXPECT_THAT(refusal("explain --job nope"), HasSubstr("unknown job \"nope\""));
  EXPECT_THAT(refusal("explain --role nope --at 2026-03-03"), HasSubstr("unknown role \"nope\""));
  EXPECT_THAT(refusal("explain --cycle 999999"), HasSubstr("there is no cycle 999999"));
  EXPECT_THAT(refusal("audit --from 2030-01-01"), HasSubstr("the period is empty"));
  EXPECT_THAT(refusal("audit --set offers.chunk=task"), HasSubstr("a question for `replay`"));
  EXPECT_THAT(refusal("replay --assume nope=greedy"), HasSubstr("no framework \"nope\""));
  EXPECT_THAT(refusal("sweep --vary offers.seed=$(seq -s, 200) --vary roles.eng.weight=$(seq -s, 200)"),
              HasSubstr("more than 10000 combinations"));
}

}  // namespace
}  // namespace fairledger::test
