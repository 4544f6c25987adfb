#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <vector>

#include "ledger/money.h"
#include "ledger/period.h"

namespace fairledger {

// docs/results.md lists them.
using NoteCode = Id<struct NoteCodeTag>;

// Those that decide where a note goes, or that keep a month from closing.
namespace note_codes {
inline constexpr std::string_view sample = "sample";
inline constexpr std::string_view kueue_unseen = "kueue_unseen";
inline constexpr std::string_view gap = "gap";
inline constexpr std::string_view set_aside = "set_aside";
inline constexpr std::string_view unknown_use = "unknown_use";
inline constexpr std::string_view uncounted_use = "uncounted_use";
inline constexpr std::string_view untyped_gpus = "untyped_gpus";
inline constexpr std::string_view unpriced = "unpriced";
// Of a sentence that a ledger keeps without a code.
inline constexpr std::string_view remark = "remark";
}  // namespace note_codes

// What a result says beside its figures.
struct Note {
  static constexpr std::size_t most_named = 10;

  // What it counts of one tenant. The role is empty where the tenant is unknown.
  struct Part {
    RoleId role;
    UserId user;
    std::uint64_t count = 1;
    std::vector<JobId> jobs;           // the first few; likewise the next
    std::vector<std::string> details;  // about each
    ResourceTime use;
    Money amount;

    friend bool operator==(const Part&, const Part&) = default;
  };
  enum class Reach : std::uint8_t {
    everyone,
    whole_ledger,  // its words may name or count any tenant
    counted,       // it has parts, and a reader gets those of its own roles
  };

  bool is(std::string_view name) const { return code.text() == name; }
  void add(Part part);
  void count(const RoleId& role, const UserId& user, const JobId& job = {});
  // Of all parts.
  Part sum() const;

  NoteCode code;
  // In a counted note, {count}, {jobs}, {details}, {use}, {resources} and {amount} stand for what the parts come to.
  std::string words;
  Reach reach = Reach::everyone;
  std::vector<Part> parts;  // by role and user
  Period period = Period::nothing();
  bool may_have_more = false;  // it was narrowed, and had parts of unknown tenants

  friend bool operator==(const Note&, const Note&) = default;
};
using Notes = std::vector<Note>;

template <class... Values>
Note general_note(std::string_view code, fmt::format_string<Values...> words, Values&&... values) {
  return {NoteCode(code), fmt::format(words, std::forward<Values>(values)...)};
}
template <class... Values>
Note private_note(std::string_view code, fmt::format_string<Values...> words, Values&&... values) {
  return {NoteCode(code), fmt::format(words, std::forward<Values>(values)...), Note::Reach::whole_ledger};
}
inline Note counted_note(std::string_view code, std::string words) {
  return {NoteCode(code), std::move(words), Note::Reach::counted};
}
// Of things whose tenants are unknown.
Note counted_note(std::string_view code, std::string words, std::uint64_t count);
Note simulated_note();
Note sample_note();
// A sentence that a ledger keeps without a code. Nothing says whom it is about.
Note kept_remark(std::string words);
Note about(const Period& period, Note note);

std::string to_text(const Note& note);
std::vector<std::string> texts_of(const Notes& notes);

// Unless it counts nothing, or is there already.
void add_note(Notes& notes, Note note);
void add_notes(Notes& notes, const Notes& more);

// Keeps the parts that `is_own` takes, and the notes that are left with some. Where the first `caveats` notes are set
// apart, it returns how many of them stay.
std::size_t keep_parts(Notes& notes, const std::function<bool(const Note::Part&)>& is_own, std::size_t caveats = 0);

}  // namespace fairledger
