#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/render/formats/markup.h"

// Fills the templates in assets/, which are built into the program. A page is one file that asks for nothing else.
namespace fairledger::render::html {

// Sentences, in which a quoted name that is written from right to left leaves its neighbours in place.
std::string prose_markup(std::string_view text);
// A page's reader has no command line. Ledgers keep the notes of imports as sentences, so this goes by their words.
std::string without_advice_on_flags(std::string_view text);

// The tables that `write` makes.
std::string markup_of(const View& view, const std::function<void(const View&)>& write);

// For {{#list}}{{{text}}}{{/list}}.
std::vector<Fields> prose_list(std::span<const std::string> texts);

struct Page {
  std::string_view name;  // of its template, and of its script if it has one
  std::string title;
  std::string subtitle;
  std::optional<LedgerHead> ledger;
  Notes notes;
  std::size_t caveats = 0;  // the first notes, which go at the top
  std::string json;         // what its charts are drawn from, if it has any
  Fields fields;
};

std::string page_text(const View& view, const Page& page);

// Lets in the pages' own scripts and styles, by their hashes, and nothing else.
const std::string& content_policy();

// For a button that saves what `write` gives as CSV, as {{csv}}.
std::string packed_csv(const View& view, const std::function<void(const View&)>& write);

// Signing in leads to `next`, which is relative to the console.
std::string sign_in_page(std::string_view message, std::string_view root, std::string_view next);
std::string error_page(std::string_view title, std::string_view cause, const Links& links);

// For a ledger or a period that has nothing to report.
void show_nothing(const View& view, const LedgerHead& ledger, std::string_view title, std::string_view cause);

// A page's tables have at most this many rows, and then one for all the others.
constexpr std::size_t most_rows = 1500;

}  // namespace fairledger::render::html
