#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <span>
#include "ledger/history/tenant.h"
#include "ledger/history/vocabulary.h"
#include "ledger/journal.h"
#include "ledger/resource_time.h"
#include "ledger/text/json_writer.h"
#include "ledger/text/time_text.h"

namespace fairledger::render {

enum class Format : std::uint8_t { table, csv, json, html, jsonl };

// Never the only sign of a meaning: the words say it too.
enum class Tone : std::uint8_t { plain, strong, good, bad, faint };

// How a page that the daemon serves leads to others.
struct Links {
  std::string root;     // the relative way to the console; empty for a page that stands alone
  std::string choices;  // what the reader chose there, as the query of its address
};

// How and where a result is shown.
struct View {
  Format format = Format::table;
  Zone zone;
  std::string ledger;   // its folder, for commands that a report suggests
  std::string history;  // decided, observed or simulated
  std::function<void(std::string_view)> write;
  std::function<void(std::string_view)> aside;  // for notes that have no place in CSV
  bool is_console = false;                      // the page is the daemon's, and has its controls
  Links links;
  Vocabulary words;
  bool is_narrowed = false;
  std::size_t width = 0;  // of the terminal, if it is one
  bool has_colour = false;
};

// Calls the renderer of the view's format. They are given in the order of Format.
template <typename Result>
void show_in_format(const View& view, const Result& result,
                    const std::type_identity_t<std::vector<void (*)(const View&, const Result&)>>& renderers) {
  renderers.at(static_cast<std::size_t>(view.format))(view, result);
}

// What `show` writes to a view that is like this one but for its format.
std::string captured(const View& view, Format format, const std::function<void(const View&)>& show);

std::string toned(const View& view, std::string_view text, Tone tone);

// In a terminal's columns.
std::size_t width_of(std::string_view text);

// "from 2026-03-01 00:00:00 to 2026-04-01 00:00:00 (UTC)"
std::string period_text(const View& view, const Period& period);

// Without an account's own name where its path is there too.
std::vector<RoleId> distinct_roles(const std::vector<RoleId>& roles);
// " of role "eng"", or nothing for no roles.
std::string roles_text(const View& view, const std::vector<RoleId>& roles);

// A result as one JSON object, which begins with the ledger that it was read from and its notes.
class JsonResult {
 public:
  JsonResult(const View& view, const LedgerHead& ledger, const Notes& notes);

  // A key of the result itself.
  JsonWriter& key(std::string_view name) { return json_.break_line().key(name); }
  // An item of a long list, on a line of its own.
  JsonWriter& item();
  // A list with an object for each item. `write` adds its keys.
  void objects(std::string_view name, const auto& items, auto write) {
    key(name).begin_array();
    for (const auto& each : items) {
      write(item().begin_object(), each);
      json_.end_object();
    }
    json_.end_array();
  }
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
void write_footer(const View& view, const LedgerHead& ledger, const Notes& notes, std::size_t caveats = 0);
// The first `caveats` notes, which text puts at its head instead. That a history is a sample, or lacks Kueue's
// objects, comes before all, wherever it is among the notes.
void write_caveats(const View& view, const Notes& notes, std::size_t caveats);
// The two halves of that.
void write_leading_notes(const View& view, const Notes& notes);
void write_notes(const View& view, std::span<const Note> notes);
// The notes in that order, and how many of them are then caveats.
std::pair<Notes, std::size_t> with_leading_first(Notes notes, std::size_t caveats = 0);

// Wrapped at a width that is easy to read. Lines after the first are indented as far as `lead` is long.
std::string paragraph(const View& view, std::string_view text, std::string_view lead = "");

// As a shell takes it.
std::string shell_word(std::string_view text);

}  // namespace fairledger::render
