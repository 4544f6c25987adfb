#include "replay/verify/rule_checker.h"
#include "allocator/allocator.h"
#include "allocator/resource_text.h"
#include "ledger/proof/reexecution.h"
#include "tests/support/program.h"

namespace fairledger::test {
namespace {

// A fault is planted as an allocator that misreads some of its input, and does so every time.
using Misreading = std::function<Event(const Event&)>;

class RuleChecker : public ProgramTest {
 protected:
  std::vector<std::string> breaches(const std::string& policy, const Misreading& misread) {
    shell("rm -rf ledger");
    Journal journal = Journal::create(path("ledger"), {});
    Allocator faulty;
    for (const Event& event : std::vector<Event>{
             PolicyChanged{PolicyDocument::parse(policy)}, AgentAdded{AgentId("n1"), parse_resources("cpus:8")},
             AgentAdded{AgentId("n2"), parse_resources("cpus:8")}, FrameworkAdded{FrameworkId("fa"), {RoleId("a")}},
             FrameworkAdded{FrameworkId("fb"), {RoleId("b")}}}) {
      journal.append(Instant(), event, faulty.apply(Instant(), misread(event)));
    }
    journal.append(Instant(), faulty.cycle(Instant()));
    journal.commit();

    Allocator same_fault;
    journal.scan({}, [&](LedgerSize /*position*/, Record& record) {
      if (auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
        applied->event = misread(applied->event);
      }
      EXPECT_EQ(reexecute(same_fault, record), std::nullopt) << "re-execution should agree with the faulty record";
      return true;
    });
    return audit::check_rules(journal).breaches;
  }

  static Misreading policy_as(const std::string& policy) {
    return [=](const Event& event) {
      return std::holds_alternative<PolicyChanged>(event) ? PolicyChanged{PolicyDocument::parse(policy)} : event;
    };
  }
  static auto has(const std::string& text) { return ::testing::Contains(HasSubstr(text)); }
};

TEST_F(RuleChecker, CatchesADoubleOffer) {
  const auto counts_agents_twice = [](Event event) {
    if (auto* const added = std::get_if<AgentAdded>(&event)) {
      added->resources = added->resources * 2;
    }
    return event;
  };
  EXPECT_THAT(breaches(R"({"offers": {"chunk": "cpus:8"}})", counts_agents_twice),
              has("is offered twice: only nothing is free"));
}

TEST_F(RuleChecker, CatchesAnIgnoredLimitOrGuarantee) {
  EXPECT_THAT(breaches(R"({"roles": {"a": {"limit": "cpus:3"}}})", policy_as("{}")),
              has("role \"a\" is brought to 8 cpus, above its limit of 3"));
  EXPECT_THAT(breaches(R"({"roles": {"absent": {"guarantee": "cpus:3"}}})", policy_as("{}")),
              has("take cpus:3 of the headroom"));
  EXPECT_THAT(fairledger("verify").err, HasSubstr("rules: cycle 1"));
}

TEST_F(RuleChecker, CatchesALowerShareThatIsPassedOver) {
  EXPECT_THAT(breaches(R"({"offers": {"chunk": "cpus:1"}})",
                       policy_as(R"({"offers": {"chunk": "cpus:1"}, "roles": {"a": {"weight": 3}}})")),
              has("passes over framework \"fb\" in role \"b\""));
  const auto loses_a_framework = [](Event event) {
    if (auto* const added = std::get_if<FrameworkAdded>(&event);
        added != nullptr && added->framework == FrameworkId("fb")) {
      added->roles.clear();
    }
    return event;
  };
  EXPECT_THAT(breaches("{}", loses_a_framework),
              has("on agent \"n2\" to \"fa\" in role \"a\" passes over framework \"fb\""));
  EXPECT_THAT(breaches("{}", policy_as("{}")), ::testing::IsEmpty());
}

}  // namespace
}  // namespace fairledger::test
