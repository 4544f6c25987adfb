// However a history is cut into dumps, and in whatever order they come, the bill is that of the history.
#include <fmt/format.h>

#include <random>

#include "ledger/import/importer.h"
#include "ledger/usage/usage.h"
#include "tests/support/program.h"

namespace fairledger::test {
namespace {

constexpr std::int64_t history_start = 1'772'409'600;
constexpr std::int64_t one_hour = 3600;
constexpr std::int64_t history_end = history_start + 100 * one_hour;

struct TrueRun {
  int job = 0;
  std::string user;
  std::string partition;
  std::int64_t submit = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  int cpus = 0;
  std::string state;
};

struct Window {
  std::int64_t from = 0;
  std::int64_t to = 0;
  bool is_clipped = false;  // by `sacct -T`
  bool is_live = false;     // made at its end, so that it knows nothing later
};

class RandomDumps {
 public:
  explicit RandomDumps(unsigned seed) : dice_(seed) {
    for (int job = 1; job <= 25; ++job) {
      std::int64_t submit = history_start + below(60 * one_hour);
      for (std::int64_t runs_left = below(5) == 0 ? 2 : 1; runs_left > 0; --runs_left) {
        const std::int64_t start = submit + below(3 * one_hour);
        const std::int64_t end = start + 1 + below(below(3) == 0 ? 16 * one_hour : one_hour);
        runs.push_back({job, fmt::format("u{}", job % 4), fmt::format("p{}", job % 3), submit, start, end,
                        static_cast<int>(1 + below(8)), runs_left > 1 ? "REQUEUED" : "COMPLETED"});
        submit = end;
      }
    }
  }

  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(dice_() % static_cast<std::uint64_t>(limit));
  }

  // They cover the history, some overlap, and some come twice.
  std::vector<Window> shuffled_windows() {
    std::vector<Window> windows;
    for (std::int64_t from = history_start; from < history_end; from = windows.back().to) {
      const bool is_clipped = below(2) == 0;
      windows.push_back({from - (below(3) == 0 ? below(6) * one_hour : 0), from + (3 + below(30)) * one_hour,
                         is_clipped, below(2) == 0});
      if (below(5) == 0) {
        windows.push_back(windows.back());
      }
    }
    for (std::size_t left = windows.size(); left > 1; --left) {
      std::swap(windows[left - 1], windows[static_cast<std::size_t>(below(static_cast<std::int64_t>(left)))]);
    }
    return windows;
  }

  std::vector<TrueRun> runs;

 private:
  std::mt19937_64 dice_;
};

std::string dump_of(const std::vector<TrueRun>& runs, const Window& window) {
  std::string text = "JobID|User|Account|Partition|Submit|Start|End|State|ReqTRES|AllocTRES\n";
  for (const TrueRun& run : runs) {
    if (run.submit >= window.to || run.end < window.from) {
      continue;
    }
    std::string start = std::to_string(window.is_clipped ? std::max(run.start, window.from) : run.start);
    std::string end = std::to_string(window.is_clipped ? std::min(run.end, window.to) : run.end);
    std::string state = run.state;
    if (run.start >= window.to && (window.is_live || window.is_clipped)) {
      start = end = "Unknown";
      state = "PENDING";
    } else if (run.end > window.to && window.is_live) {
      end = window.is_clipped ? end : "Unknown";
      state = "RUNNING";
    }
    text += fmt::format("{}|{}|a|{}|{}|{}|{}|{}|cpu={}|{}\n", run.job, run.user, run.partition, run.submit, start, end,
                        state, run.cpus, state == "PENDING" ? "" : fmt::format("billing={0},cpu={0}", run.cpus));
  }
  return text;
}

using Bill = std::map<std::string, std::int64_t>;

Bill bill_of(const std::vector<TrueRun>& runs) {
  Bill bill;
  for (const TrueRun& run : runs) {
    bill[fmt::format("{} {} {}", run.job, run.user, run.partition)] += run.cpus * (run.end - run.start);
  }
  return bill;
}

class ImportOrder : public ProgramTest {
 protected:
  void import(const std::string& text, bool amends = false) {
    write("dump", text);
    Importer importer(path("ledger"), {.amend = amends});
    Input input(path("dump"));
    importer.read(input, {});
    importer.commit();
  }

  Bill billed() {
    const UsageQuery query{.keys = {UsageKey::job, UsageKey::user, UsageKey::partition},
                           .resources = {Kind::cpus(), billing_kind()}};
    Bill bill;
    for (const UsageReport::Row& row : report_usage(Journal::read(path("ledger")), query).rows) {
      EXPECT_EQ(row.figures.used[billing_kind()], row.figures.used[Kind::cpus()]);
      bill[fmt::format("{} {} {}", row.name(UsageKey::job), row.name(UsageKey::user), row.name(UsageKey::partition))] =
          std::stoll(to_text(row.figures.used[Kind::cpus()]));
    }
    return bill;
  }
};

// IMPORT_SEEDS asks for more.
unsigned seed_count() {
  const char* const wanted = std::getenv("IMPORT_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return wanted == nullptr ? 30 : static_cast<unsigned>(std::stoul(wanted));
}

TEST_F(ImportOrder, CutClippedOverlappedAndShuffledDumpsGiveTheTrueBillAndKeepCorrections) {
  for (unsigned seed = 1; seed <= seed_count(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::filesystem::remove_all(path("ledger"));
    RandomDumps dumps(seed);
    const auto import_all = [&] {
      for (const Window& window : dumps.shuffled_windows()) {
        EXPECT_NO_THROW(import(dump_of(dumps.runs, window))) << dump_of(dumps.runs, window);
      }
    };
    import_all();
    ASSERT_EQ(billed(), bill_of(dumps.runs));

    std::vector<TrueRun> corrected = dumps.runs;
    corrected[0].user = "other";
    corrected[5].partition = "other";
    corrected[10].cpus += 1;
    corrected[15].end += 7;
    const Window whole{history_start, history_end};
    import(dump_of({corrected[0], corrected[5], corrected[10], corrected[15]}, whole), /*amends=*/true);
    ASSERT_EQ(billed(), bill_of(corrected));
    import(dump_of(dumps.runs, whole));
    import_all();
    ASSERT_EQ(billed(), bill_of(corrected));
    ASSERT_EQ(json("verify")["ok"], true);
  }
}

}  // namespace
}  // namespace fairledger::test
