#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/journal.h"
#include "ledger/json_writer.h"
#include "ledger/resource_time.h"
#include "ledger/time_text.h"

namespace fairledger::render {

enum class Format : std::uint8_t { table, csv, json };

// How and where a result is shown.
struct View {
  Format format = Format::table;
  Zone zone;
  std::string ledger;   // its folder, for commands that a report suggests
  std::string history;  // decided, observed or simulated
  std::function<void(std::string_view)> write;
  std::function<void(std::string_view)> aside;  // for notes that have no place in CSV
};

// A result as one JSON object, which begins with the ledger that it was read from and its notes.
class JsonResult {
 public:
  JsonResult(const View& view, const LedgerHead& ledger, const std::vector<std::string>& notes);

  // A key of the result itself.
  JsonWriter& key(std::string_view name) { return json_.break_line().key(name); }
  // An item of a long list, on a line of its own.
  JsonWriter& item();
  void finish();

 private:
  const View& view_;
  std::string text_;
  JsonWriter json_{text_};
};

void write_seconds(JsonWriter& json, const ResourceTime& totals);

// To nine decimals, rounded down.
inline std::string share_text(Fraction share) {
  return format_decimal(Int128{share.numerator} * 1'000'000'000 / share.denominator, 9);
}

// The notes, and the line that names the ledger: at the end of a table, and aside from CSV.
void write_footer(const View& view, const LedgerHead& ledger, const std::vector<std::string>& notes,
                  std::size_t caveats = 0);
// The first `caveats` notes, which text puts at its head instead.
void write_caveats(const View& view, const std::vector<std::string>& notes, std::size_t caveats);

// Wrapped at a width that is easy to read. Lines after the first are indented as far as `lead` is long.
std::string paragraph(std::string_view text, std::string_view lead = "");

// As a shell takes it.
std::string shell_word(std::string_view text);

}  // namespace fairledger::render
