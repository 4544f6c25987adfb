// Events that come over RPC are never JSON, and must still be such that the log can be read back.
#include <gtest/gtest.h>

#include "ledger/import/event_checks.h"
#include "ledger/import/native.h"
#include "ledger/storage/codec.h"
#include "ledger/text/event_json.h"

namespace fairledger::test {
namespace {

Resources one_of(std::string_view kind) { return {{Kind(kind), Amount::units(1)}}; }

Answer some_answer() { return {FrameworkId("f"), RoleId("a"), AgentId("n1")}; }

TEST(EventChecks, WhatTheLogCouldNotHoldIsRefused) {
  Answer huge_offer = some_answer();
  huge_offer.offers = {OfferId(UINT64_MAX)};
  const std::vector<Event> bad{AgentAdded{AgentId("n\xff"), one_of("cpus")},
                               AgentAdded{AgentId("n1"), one_of("cpus;mem")},
                               AgentUpdated{AgentId("n1"), one_of("cpus") + one_of("CPUS")},
                               TaskEnded{TaskId("t"), Name("two\nlines")},
                               FrameworkAdded{FrameworkId("f"), {RoleId("\xc3")}},
                               Decline{huge_offer},
                               Accept{some_answer(), {{TaskId(), one_of("cpus")}}},
                               Accept{some_answer(), {{TaskId("t"), one_of("cpus"), {}, {}, -1}}},
                               PolicyChanged{{}, "", "\xff"}};
  for (const Event& event : bad) {
    EXPECT_THROW(checked_event(event), Error) << "event " << &event - bad.data();
  }
}

TEST(EventChecks, WhatPassesIsReadBackFromTheLogAsItIs) {
  Answer for_ever = some_answer();
  for_ever.refuse_for = Duration::max();
  for_ever.keep = one_of("MEM(*)");
  for (const Event& given : std::vector<Event>{AgentAdded{AgentId("nœud"), one_of("CPUS{REV}")}, Decline{for_ever}}) {
    const Event event = checked_event(given);
    std::string line;
    append_json_lines(line, {Instant(), AppliedEvent{event}});
    EXPECT_EQ(storage::encode(Instant(), NativeParser(Zone()).parse_event(line).value(), {}),
              storage::encode(Instant(), event, {}))
        << line;
  }
}

}  // namespace
}  // namespace fairledger::test
