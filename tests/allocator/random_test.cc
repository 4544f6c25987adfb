// Properties of the allocator on seeded random histories, in every chunk mode and with every set of levels.
#include <gtest/gtest.h>

#include "allocator/allocator.h"
#include "allocator/resource_text.h"
#include "ledger/history/carry_over.h"
#include "ledger/os/scratch_folder.h"
#include "ledger/proof/reexecution.h"
#include "ledger/storage/codec.h"
#include "ledger/text/event_json.h"
#include "ledger/usage/usage.h"
#include "replay/audit.h"
#include "replay/verify/rule_checker.h"
#include "tests/support/random_history.h"
#include "tests/support/twin.h"

namespace fairledger::test {
namespace {

// RANDOM_ROUNDS=50 runs a longer search.
std::uint64_t seeds() {
  const char* const rounds = std::getenv("RANDOM_ROUNDS");
  return modes_and_levels * (rounds == nullptr ? 1 : std::stoull(rounds));
}

// Plays a history on an allocator, and shows each record to `visit` once the allocator has had it.
void play(std::uint64_t seed, const std::function<void(const Record&, const Allocator&)>& visit) {
  Dice dice(seed);
  Allocator allocator;
  Instant now;
  std::string log;
  for (int step = 0; step < 150 && !::testing::Test::HasFailure(); ++step) {
    now += std::chrono::seconds(dice.roll(0, 1));
    Record record{now, Cycle()};
    if (step > 5 && dice.one_in(4)) {
      record.body = allocator.cycle(now);
    } else {
      const std::uint64_t mode = step == 0 || dice.one_in(2) ? seed : seed + static_cast<std::uint64_t>(step);
      const Event event = step == 0 || dice.one_in(80) ? PolicyChanged{random_policy(mode, dice)}
                                                       : random_event(allocator.state(), dice, step);
      record.body = AppliedEvent{event, allocator.apply(now, event)};
    }
    append_json_lines(log, record);
    visit(record, allocator);
  }
  ASSERT_FALSE(::testing::Test::HasFailure()) << "seed " << seed << ":\n" << log;
}

std::vector<std::string> described(const std::vector<Offer>& offers) {
  std::vector<std::string> lines;
  for (const Offer& offer : offers) {
    lines.push_back(fmt::format("{} in {} chunks", describe(offer), offer.chunks));
    for (const auto& [job, count, partition] : offer.jobs) {
      lines.back() += fmt::format(", {} of {}", count, job.text());
    }
  }
  return lines;
}

// Of each event in turn. It goes on past a refusal, which changes nothing.
std::vector<std::string> refusals_of(Allocator allocator, const std::vector<Event>& events) {
  std::vector<std::string> refusals;
  for (const Event& event : events) {
    try {
      allocator.apply(allocator.now(), event);
      refusals.emplace_back();
    } catch (const Error& error) {
      refusals.emplace_back(error.what());
    }
  }
  return refusals;
}

TEST(RandomHistories, AnExcerptRefusesWhatTheWholeAllocatorWould) {
  std::ptrdiff_t refused = 0;
  for (std::uint64_t seed = 0; seed < seeds(); ++seed) {
    Dice dice(seed + 1000);
    std::vector<Event> seen;
    int serial = 1000;
    play(seed, [&](const Record& /*record*/, const Allocator& allocator) {
      Allocator ahead(allocator.state());
      std::vector<Event> batch;
      for (int count = dice.roll(2, 8); count > 0; --count) {
        if (!seen.empty() && dice.one_in(3)) {  // stale, or a repeat
          batch.push_back(dice.pick(batch.empty() || dice.one_in(2) ? seen : batch));
        } else {
          batch.push_back(dice.one_in(30) ? PolicyChanged{random_policy(seed + 1, dice)}
                                          : random_event(ahead.state(), dice, ++serial));
          ahead.apply(ahead.now(), batch.back());
        }
      }
      seen.push_back(batch.front());
      const std::vector<std::string> expected = refusals_of(Allocator(allocator.state()), batch);
      EXPECT_EQ(refusals_of(allocator.excerpt_for(batch), batch), expected);
      refused += std::ssize(expected) - std::ranges::count(expected, "");
    });
  }
  EXPECT_GT(refused, 1000);
}

TEST(RandomHistories, TheAllocatorEqualsItsTwin) {
  std::size_t offers = 0;
  for (std::uint64_t seed = 0; seed < seeds() && !HasFailure(); ++seed) {
    Twin twin;
    play(seed, [&](const Record& record, const Allocator& /*allocator*/) {
      if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
        offers += cycle->offers.size();
        EXPECT_EQ(described(cycle->offers), described(twin.cycle(record.time)));
      } else {
        twin.apply(record.time, std::get<AppliedEvent>(record.body).event);
      }
    });
  }
  EXPECT_GT(offers, 10 * seeds());
}

TEST(RandomHistories, NothingIsOfferedTwiceAndNoLimitHeadroomOrTurnIsBroken) {
  for (std::uint64_t seed = 0; seed < 2 * seeds() && !HasFailure(); ++seed) {
    const ScratchFolder folder;
    Journal journal = Journal::create(folder / "ledger", {});
    play(seed, [&](const Record& record, const Allocator& /*allocator*/) { journal.append(record); });
    journal.commit();
    EXPECT_EQ(audit::check_rules(journal).breaches, std::vector<std::string>()) << "seed " << seed;
    // Whatever happened, the audit's sums hold, and its use is the usage report's.
    const AuditReport report = report_audit(journal, {.lasting = Duration(1)});
    ResourceTime used;
    std::ranges::for_each(report.rows, [&](const AuditReport::Row& row) { used += row.used; });
    EXPECT_TRUE(used == report_usage(journal, {}).total.used) << "seed " << seed;
    for (const Finding& finding : report.findings) {
      for (const ResourceTime& cause : finding.causes) {
        EXPECT_TRUE(std::ranges::all_of(cause, [](const auto& entry) { return entry.total.count > 0; }))
            << "seed " << seed;
      }
    }
  }
}

// All but the offers, the filters and the times.
std::string lasting_part(const AllocatorState& state) {
  AllocatorState part{.policy = state.policy,
                      .agents = state.agents,
                      .frameworks = state.frameworks,
                      .jobs = state.jobs,
                      .tasks = state.tasks};
  std::ranges::for_each(part.frameworks,
                        [](AllocatorState::Framework& framework) { framework.has_declared_jobs = false; });
  std::ranges::for_each(part.tasks, [](AllocatorState::Task& task) { task.started = {}; });
  for (AllocatorState::Job& job : part.jobs) {
    job = {.declared = job.declared, .waiting = job.waiting};
    job.declared.tasks = 1;
  }
  return storage::encode(part);
}

TEST(RandomHistories, ANewLedgerStartsFromTheLastState) {
  for (std::uint64_t seed = 0; seed < seeds() && !HasFailure(); ++seed) {
    const ScratchFolder folder;
    Journal old = Journal::create(folder / "old", {});
    play(seed, [&](const Record& record, const Allocator& /*allocator*/) { old.append(record); });
    old.commit();
    carry_over(old, folder / "new");
    const Journal next = Journal::read(folder / "new");
    EXPECT_TRUE(lasting_part(allocator_at(next, next.head().size).state()) ==
                lasting_part(allocator_at(old, old.head().size).state()))
        << "seed " << seed;
    EXPECT_EQ(audit::check_rules(next).breaches, std::vector<std::string>()) << "seed " << seed;
    EXPECT_TRUE(report_usage(next, {}).total.used.empty()) << "seed " << seed;
  }
}

TEST(RandomHistories, ASnapshotFromAnyPointContinuesIdentically) {
  for (std::uint64_t seed = 0; seed < seeds() && !HasFailure(); ++seed) {
    std::string snapshot = storage::encode(AllocatorState());
    play(seed, [&](const Record& record, const Allocator& allocator) {
      Allocator restored(storage::decode_state(snapshot));
      EXPECT_EQ(reexecute(restored, storage::decode_record(storage::encode(record))), std::nullopt);
      snapshot = storage::encode(allocator.state());
      EXPECT_TRUE(storage::encode(restored.state()) == snapshot);
      EXPECT_EQ(restored.next_deadline(), allocator.next_deadline());
    });
  }
}

TEST(RandomHistories, APreviewIsTheOtherPolicysCycleAndLeavesNoTrace) {
  std::size_t offers = 0;
  for (std::uint64_t seed = 0; seed < 2 * seeds() && !HasFailure(); ++seed) {
    Dice dice(seed);
    Allocator previewing;
    play(seed, [&](const Record& record, const Allocator& allocator) {
      if (std::holds_alternative<Cycle>(record.body)) {
        Policy other;
        do {
          other = Policy::from(
              PolicyDocument().patched(random_policy(static_cast<std::uint64_t>(dice.roll(0, 1000)), dice)));
        } while (other.levels != previewing.policy().levels);
        AllocatorState state = previewing.state();
        state.policy = other.document;
        const std::vector<Offer> previewed = previewing.preview(record.time, other);
        EXPECT_TRUE(previewed == Allocator(state).cycle(record.time).offers);
        offers += previewed.size();
      }
      EXPECT_EQ(reexecute(previewing, record), std::nullopt);
      EXPECT_TRUE(storage::encode(previewing.state()) == storage::encode(allocator.state()));
    });
  }
  EXPECT_GT(offers, 10 * seeds());
}

TEST(RandomHistories, OutsideTaskModeDeclaredSizesChangeNoOffer) {
  std::size_t offers_after_a_lie = 0;
  for (std::uint64_t seed = 0; seed < 5 * seeds() && !HasFailure(); ++seed) {
    Allocator liar;
    const bool lies_about_gangs = seed % 2 == 0;
    bool sizes_count = false;
    bool has_lied = false;
    play(seed, [&](Record record, const Allocator& allocator) {
      // Whether a gang can ever start decides if a timeout spares its hoard.
      const OfferPolicy& policy = allocator.policy().offers;
      sizes_count |= policy.chunk.mode == Chunk::Mode::task || (lies_about_gangs && policy.timeout);
      if (sizes_count) {
        return;
      }
      if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
        EXPECT_EQ(described(liar.cycle(record.time).offers), described(cycle->offers));
        offers_after_a_lie += has_lied ? cycle->offers.size() : 0;
        return;
      }
      auto& [event, effects] = std::get<AppliedEvent>(record.body);
      if (auto* const job = std::get_if<JobSubmitted>(&event); job != nullptr && (lies_about_gangs || !job->gang)) {
        job->resources = parse_resources("cpus:4000;mem:1TB");
        has_lied = true;
      }
      EXPECT_TRUE(liar.apply(record.time, event) == effects);
    });
  }
  EXPECT_GT(offers_after_a_lie, 20 * seeds());
}

TEST(RandomHistories, ARefusedEventChangesNothing) {
  std::size_t refused = 0;
  for (std::uint64_t seed = 0; seed < seeds() && !HasFailure(); ++seed) {
    play(seed, [&](const Record& record, const Allocator& allocator) {
      if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
        Allocator copy(allocator.state());
        try {
          copy.apply(record.time + std::chrono::seconds(1), applied->event);  // most events cannot happen twice
        } catch (const Error& error) {
          ++refused;
          EXPECT_EQ(error.kind(), Error::Kind::bad_input) << error.what();
          EXPECT_TRUE(storage::encode(copy.state()) == storage::encode(allocator.state())) << error.what();
        }
      }
    });
  }
  EXPECT_GT(refused, 10 * seeds());
}

}  // namespace
}  // namespace fairledger::test
