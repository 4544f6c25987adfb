// Each way of writing a ledger, with each kind of fault at each of its writes, syncs and renames in turn.
// FAULT_SEEDS=1-30 tries more histories than the usual one, and FAULT_SEEDS=7 repeats one that has failed.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>

#include "allocator/text.h"
#include "ledger/import/importer.h"
#include "ledger/journaling_allocator.h"
#include "ledger/os/scratch_folder.h"
#include "replay/verify.h"
#include "tests/ledger/faulty_disk.h"
#include "tests/support/random_history.h"

namespace fairledger::test {
namespace {

namespace fs = std::filesystem;
using Fault = FaultyDisk::Fault;
using Heads = std::vector<LedgerHead>;

// Adds the ledger's head to `acknowledged` each time that it is told that a write is safe. It ends at the first error.
using Writer = void (*)(const LedgerPath& ledger, std::uint64_t seed, Heads& acknowledged);

// Opens the ledger three times. Each reopening recovers a log and takes a snapshot.
void allocate(const LedgerPath& ledger, std::uint64_t seed, Heads& acknowledged) {
  Dice dice(seed);
  for (int step = 0; step < 30;) {
    JournalingAllocator journal = value_or_throw(JournalingAllocator::open(ledger));
    acknowledged.push_back(journal.head());
    for (const int last = step + 10; step < last; ++step) {
      const Instant now(std::chrono::seconds{step});
      const Event event =
          step == 0 ? PolicyChanged{random_policy(seed, dice)} : random_event(journal.allocator().state(), dice, step);
      value_or_throw(
          journal.apply_all(now, {.events = {event}, .retry = RetryKey::of("test", std::to_string(step), "")}));
      if (step + 1 == last || dice.one_in(2)) {
        const absl::Status written = dice.one_in(3) ? journal.sync() : journal.cycle(now).status();
        EXPECT_TRUE(written.ok() || !journal.sync().ok()) << "a write was taken after one had failed";
        throw_unless_ok(written);
        acknowledged.push_back(journal.head());
      }
    }
  }
}

// Two overlapping imports, and a void. A job that comes again after its block is full makes the importer write ahead.
void import_and_void(const LedgerPath& ledger, std::uint64_t seed, Heads& acknowledged) {
  Dice dice(seed);
  for (const int jobs : {dice.roll(1, 20), seed % 4 == 0 ? static_cast<int>(JobBlockBuilder::full_size) + 5 : 40}) {
    Importer importer(ledger, {});
    importer.name_source("invented", InputFormat::csv);
    for (int row = 0; row <= jobs; ++row) {
      const Instant start(std::chrono::seconds{row % jobs});
      importer.findings().span.extend_to(Period{start, start + std::chrono::hours(1)});
      importer.add({.job = JobId(std::to_string(row % jobs)),
                    .user = UserId("user"),
                    .role = RoleId("role"),
                    .submit = start,
                    .start = start,
                    .end = start + std::chrono::hours(1),
                    .resources = {{Kind::cpus(), Amount::units(1)}},
                    .tasks = 1});
    }
    acknowledged.push_back(importer.commit().ledger);
  }
  acknowledged.push_back(void_import(ledger, ImportId{1}).ledger);
}

void back_up(const LedgerPath& ledger, std::uint64_t seed, Heads& acknowledged) {
  const ScratchFolder scratch;
  Heads of_source;
  allocate(scratch / "source", seed, of_source);
  Journal::read(scratch / "source").copy_to(ledger);
  acknowledged.push_back(of_source.back());
}

// The two that follow begin from a ledger that release 1 wrote.
void upgrade_decided(const LedgerPath& ledger, std::uint64_t /*seed*/, Heads& acknowledged) {
  acknowledged.push_back(Journal::read(ledger.folder).head());
  JournalingAllocator journal = value_or_throw(JournalingAllocator::open(ledger));
  for (int cycle = 0; cycle < 2; ++cycle) {
    value_or_throw(journal.cycle(journal.last_time()));
    acknowledged.push_back(journal.head());
  }
}

void upgrade_observed(const LedgerPath& ledger, std::uint64_t /*seed*/, Heads& acknowledged) {
  acknowledged.push_back(Journal::read(ledger.folder).head());
  acknowledged.push_back(
      Importer(ledger, {.cluster = uniform_agents(2, {{Kind::cpus(), Amount::units(1)}})}).commit().ledger);
}

void unpack(std::string_view old_ledger, const fs::path& ledger) {
  if (!old_ledger.empty()) {
    fs::create_directory(ledger);
    const std::string command = fmt::format("tar -xzf '{}/tests/ledgers/{}.tar.gz' --strip-components=1 -C '{}'",
                                            SOURCE_FOLDER, old_ledger, ledger.native());
    ASSERT_EQ(std::system(command.c_str()), 0);
  }
}

// The ledger is whole as of some write that was acknowledged last or begun later, and it takes further writes.
void check(const fs::path& ledger, const Heads& acknowledged, const Heads& all) {
  if (!Journal::exists(ledger)) {
    EXPECT_TRUE(acknowledged.empty());
    Journal::create(ledger, {}).commit();
    return;
  }
  const Journal journal = Journal::read(ledger);
  const auto last = all.begin() + std::max<std::ptrdiff_t>(std::ssize(acknowledged) - 1, 0);
  EXPECT_NE(std::find(last, all.end(), journal.head()), all.end()) << "it has size " << journal.head().size;
  std::string program;
  std::uint32_t marked_format = 0;
  std::ifstream(ledger / "fairledger.head") >> program >> marked_format;
  EXPECT_GE(marked_format, journal.versions().format) << "an older program would take it for its own";
  if (journal.opening().kind == HistoryKind::observed) {
    Importer(ledger, {.policy = {PolicyDocument::parse(R"({"roles": {"role": {"weight": 2}}})")}}).commit();
  } else {
    value_or_throw(value_or_throw(JournalingAllocator::open(ledger)).cycle(std::max(journal.last_time(), Instant())));
  }
  const Journal grown = Journal::read(ledger);
  EXPECT_GT(grown.head().size, journal.head().size);
  EXPECT_EQ(grown.root_at(journal.head().size), journal.head().root);
  for (const Verification::Check& result : verify(grown).checks) {
    EXPECT_TRUE(result.passed) << result.name << ": " << result.detail;
  }
}

void try_fault(Writer write, std::string_view old_ledger, std::uint64_t seed, Fault fault, std::uint64_t change,
               const Heads& all) {
  SCOPED_TRACE(fmt::format("FAULT_SEEDS={}: fault {} at change {}", seed, static_cast<int>(fault), change));
  const ScratchFolder before;
  const ScratchFolder after;
  unpack(old_ledger, before / "ledger");
  const FaultyDisk disk(before / "", fault, change, seed * 1000 + change);
  Heads acknowledged;
  try {
    write(disk.path("ledger"), seed, acknowledged);
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::environment) << error.what();
  }
  disk.write_what_survives(after / "");
  EXPECT_NO_THROW(check(after / "ledger", acknowledged, all)) << "after a power cut";
  if (fault != Fault::power_cut) {
    EXPECT_NO_THROW(check(before / "ledger", acknowledged, all)) << "after a restart";
  }
}

void try_every_fault(Writer write, std::string_view old_ledger = "") {
  const char* const chosen = std::getenv("FAULT_SEEDS");
  const std::vector<std::string_view> range = split(chosen == nullptr ? "4" : chosen, "-");
  std::uint64_t tried = 0;
  for (std::uint64_t seed = std::stoull(std::string(range.front())); seed <= std::stoull(std::string(range.back()));
       ++seed) {
    const ScratchFolder scratch;
    unpack(old_ledger, scratch / "ledger");
    const FaultyDisk sound(scratch / "", Fault::none, 0, seed);
    Heads all;
    write(sound.path("ledger"), seed, all);
    for (std::uint64_t change = 0; change <= sound.changes() && !::testing::Test::HasFailure(); ++change) {
      for (const Fault fault : {Fault::one_failure, Fault::full, Fault::power_cut}) {
        try_fault(write, old_ledger, seed, fault, change, all);
        ++tried;
      }
    }
  }
  fmt::print("faults tried: {}\n", tried);
}

TEST(Faults, TheAllocatorKeepsWhatItAcknowledged) { try_every_fault(allocate); }
TEST(Faults, AnImportIsWholeOrAbsent) { try_every_fault(import_and_void); }
TEST(Faults, ABackupIsWholeOrAbsent) { try_every_fault(back_up); }
TEST(Faults, AnUpgradeOfDecidedHistoryLosesNothing) { try_every_fault(upgrade_decided, "decided"); }
TEST(Faults, AnUpgradeOfObservedHistoryLosesNothing) { try_every_fault(upgrade_observed, "observed"); }

}  // namespace
}  // namespace fairledger::test
