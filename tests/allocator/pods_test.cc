// The rules that pods add: constraints, groups, claims, and Kubernetes's own order.
#include <gtest/gtest.h>

#include "allocator/allocator.h"
#include "allocator/resource_text.h"

namespace fairledger::test {
namespace {

TEST(NodeConstraints, FollowKubernetesRules) {
  const NodeLabels labels("age=5 disk= zone=a ~gpu=yes:NoSchedule");
  const auto admit = [&](const std::string& words) { return NodeConstraints(words).admit(labels); };
  for (const char* constraints :
       {"~", "~gpu", "~gpu=yes", "~gpu:NoSchedule", "~:NoSchedule", "~ zone=b,a disk= age>4 age<6",
        "~ rack!=1 !rack disk", "~ | zone=b | zone=a age", "~ #TCP/80"}) {
    EXPECT_TRUE(admit(constraints)) << constraints;
  }
  for (const char* constraints : {"", "~gpu=no", "~gpu:NoExecute", "~gp", "~ zone=b", "~ zone!=a", "~ !disk",
                                  "~ rack=", "~ age>5", "~ zone>0", "~ zone=b | age", "~ | zone=b | zone=a rack"}) {
    EXPECT_FALSE(admit(constraints)) << constraints;
  }
}

// Each is run under our own scheduler and under Slurm's.
class Pods : public testing::TestWithParam<const char*> {
 protected:
  using Places = std::map<std::string, std::string>;

  void SetUp() override {
    use(GetParam());
    for (const char* role : {"a", "b"}) {
      apply(FrameworkAdded{FrameworkId(role), {RoleId(role)}});
    }
  }

  void apply(const Event& event) { allocator_.apply(now_, event); }
  void use(const std::string& scheduler) {
    apply(PolicyChanged{
        PolicyDocument::parse(R"({"offers": {"chunk": "task"}, "queue": {"scheduler": ")" + scheduler + "\"}}")});
  }
  void add_node(const char* name, const char* size, const char* labels = "any=") {
    apply(AgentAdded{AgentId(name), parse_resources(size)});
    apply(AgentUpdated{.agent = AgentId(name), .labels = NodeLabels(labels)});
  }
  void submit(const char* name, const char* role, const char* size, const PodTerms& terms = {}) {
    sizes_[JobId(name)] = parse_resources(size);
    apply(JobSubmitted{.job = JobId(name),
                       .framework = FrameworkId(role),
                       .role = RoleId(role),
                       .resources = parse_resources(size),
                       .pod = std::make_shared<PodTerms>(terms)});
  }

  // Runs a cycle, which one that is made from a snapshot must match, and accepts its offers.
  Places place() {
    now_ += std::chrono::minutes(1);
    const Cycle resumed = Allocator(allocator_.state()).cycle(now_);
    const Cycle cycle = allocator_.cycle(now_);
    EXPECT_EQ(cycle, resumed);
    Places places;
    for (const Offer& offer : cycle.offers) {
      Accept accept{{offer.frameworks.front(), offer.role, offer.agent, offer.user, Duration::zero(), {offer.id}}};
      for (const auto& [job, count, partition] : offer.jobs) {
        accept.tasks.push_back({TaskId(job.name()), sizes_.at(job), job});
        places.emplace(job.text(), offer.agent.text());
      }
      apply(accept);
    }
    return places;
  }
  Obstacle why_waits(const char* name) const { return allocator_.why_waits(JobId(name)); }

 private:
  Allocator allocator_;
  Instant now_;
  std::map<JobId, Resources> sizes_;
};

TEST_P(Pods, GoOnlyWhereTheirConstraintsAndPortsAllow) {
  add_node("n1", "cpus:4", "zone=a ~gpu=:NoSchedule");
  add_node("n2", "cpus:4", "zone=b");
  submit("tolerant", "a", "cpus:1", {.constraints = NodeConstraints("zone=a ~gpu")});
  submit("port", "a", "cpus:1", {.constraints = NodeConstraints("#TCP/80")});
  submit("same-port", "a", "cpus:1", {.constraints = NodeConstraints("#TCP/80@10.0.0.1")});
  submit("nowhere", "b", "cpus:1", {.constraints = NodeConstraints("zone=a")});
  EXPECT_EQ(place(), (Places{{"tolerant", "n1"}, {"port", "n2"}}));
  EXPECT_EQ(why_waits("same-port"), Obstacle::no_room);
  EXPECT_EQ(why_waits("nowhere"), Obstacle::no_agent);
  apply(AgentUpdated{.agent = AgentId("n1"), .labels = NodeLabels("zone=a")});
  EXPECT_EQ(place(), (Places{{"same-port", "n1"}, {"nowhere", "n1"}}));
}

TEST_P(Pods, OfAGroupStartTogetherOrNotAtAll) {
  add_node("n1", "cpus:4");
  submit("head", "a", "cpus:1", {.group = Name("g")});
  submit("worker", "a", "cpus:4", {.group = Name("g")});
  EXPECT_EQ(place(), Places());
  add_node("n2", "cpus:1");
  EXPECT_EQ(place(), (Places{{"head", "n2"}, {"worker", "n1"}}));
}

TEST_P(Pods, WithFirstClaimKeepTheRoomThatOthersHaveLeft) {
  add_node("n1", "cpus:4");
  submit("theirs", "a", "cpus:3");
  apply(Accept{{FrameworkId("a"), RoleId("a"), AgentId("n1")},
               {{TaskId("theirs"), parse_resources("cpus:3"), JobId("theirs")}},
               /*is_unoffered=*/true});
  submit("rival", "b", "cpus:1");
  submit("claimant", "a", "cpus:4", {.has_first_claim = true});
  EXPECT_EQ(place(), Places());
  EXPECT_EQ(why_waits("rival"), Obstacle::kept_for_others);
  apply(TaskEnded{TaskId("theirs")});
  EXPECT_EQ(place(), (Places{{"claimant", "n1"}}));
}

TEST_P(Pods, GoByPriorityAndThenAgeOnceKubernetesOrderIsChosen) {
  use("kubernetes");
  add_node("n1", "cpus:3");
  submit("low", "b", "cpus:1", {.priority = -1});
  submit("too-wide", "a", "cpus:4", {.priority = 9});
  submit("old", "a", "cpus:1");
  submit("middle", "a", "cpus:1");
  submit("young", "b", "cpus:1");
  submit("urgent", "a", "cpus:1", {.priority = 5});
  EXPECT_EQ(place(), (Places{{"urgent", "n1"}, {"old", "n1"}, {"middle", "n1"}}));
}

// What our own scheduler adds under `queue`. A cycle comes each minute.
class OwnQueue : public Pods {
 protected:
  void SetUp() override {
    Pods::SetUp();
    apply(PolicyChanged{PolicyDocument::parse(R"({"queue": {"priority_in_role": true, "hold_nodes": true}})")});
  }
  void end(const char* name) { apply(TaskEnded{TaskId(name)}); }
};

TEST_P(OwnQueue, PriorityCountsWithinARoleAndNotAcrossRoles) {
  add_node("n1", "cpus:3");
  submit("old", "a", "cpus:1");
  submit("urgent", "a", "cpus:1", {.priority = 5});
  submit("pressing", "a", "cpus:1", {.priority = 4});
  submit("keen", "a", "cpus:1", {.priority = 3});
  submit("meek", "b", "cpus:1", {.priority = -1});
  EXPECT_EQ(place(), (Places{{"urgent", "n1"}, {"pressing", "n1"}, {"meek", "n1"}}));
}

TEST_P(OwnQueue, ANodeIsHeldForARoleBelowItsShare) {
  add_node("n1", "cpus:2");
  submit("a1", "a", "cpus:1");
  ASSERT_EQ(place().size(), 1);
  ASSERT_EQ(place(), Places());
  submit("a2", "a", "cpus:1");
  ASSERT_EQ(place().size(), 1);
  submit("a3", "a", "cpus:1");
  submit("wide", "b", "cpus:2");
  end("a1");
  EXPECT_EQ(place(), Places());
  end("a2");
  EXPECT_EQ(place(), (Places{{"wide", "n1"}}));
}

TEST_P(OwnQueue, AHoldLapsesOnceWhatIsOnTheNodeHasOutrunItsLikes) {
  add_node("n1", "cpus:3");
  submit("a1", "a", "cpus:1");
  submit("a2", "a", "cpus:1");
  ASSERT_EQ(place().size(), 2);
  ASSERT_EQ(place(), Places());
  ASSERT_EQ(place(), Places());
  end("a1");  // after two minutes, so a2 is given four
  submit("a3", "a", "cpus:1");
  submit("wide", "b", "cpus:3");
  EXPECT_EQ(place(), Places());
  EXPECT_EQ(why_waits("a3"), Obstacle::kept_for_others);
  EXPECT_EQ(place(), (Places{{"a3", "n1"}}));
}

TEST_P(OwnQueue, NoNodeIsHeldBehindAPodThatNeverEnds) {
  add_node("n1", "cpus:3");
  submit("a1", "a", "cpus:1");
  ASSERT_EQ(place().size(), 1);
  ASSERT_EQ(place(), Places());
  ASSERT_EQ(place(), Places());
  end("a1");
  submit("service", "a", "cpus:1", {.never_ends = true});
  ASSERT_EQ(place().size(), 1);
  submit("a2", "a", "cpus:1");
  submit("wide", "b", "cpus:3");
  EXPECT_EQ(place(), (Places{{"a2", "n1"}}));
}

INSTANTIATE_TEST_SUITE_P(Schedulers, OwnQueue, testing::Values("drf"));
INSTANTIATE_TEST_SUITE_P(Schedulers, Pods, testing::Values("drf", "slurm"));

}  // namespace
}  // namespace fairledger::test
