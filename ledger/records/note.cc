#include "ledger/records/note.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "ledger/text/amount_text.h"

namespace fairledger {
namespace {

void add_to_part(Note::Part& sum, const Note::Part& more) {
  const auto append = [](auto& all, const auto& further) {
    const std::size_t room = Note::most_named - std::min(all.size(), Note::most_named);
    std::copy_n(further.begin(), std::min(room, further.size()), std::back_inserter(all));
  };
  sum.count += more.count;
  append(sum.jobs, more.jobs);
  append(sum.details, more.details);
  sum.use += more.use;
  sum.amount += more.amount;
}

std::string count_text(const Note& note, std::uint64_t count) {
  if (!note.may_have_more) {
    return std::to_string(count);
  }
  return count == 0 ? "maybe some" : fmt::format("{}, and maybe more", count);
}

std::string first_few(const std::vector<std::string>& texts, std::uint64_t all, std::string_view separator) {
  if (texts.empty()) {
    return "of unknown owners";
  }
  return fmt::format("{}{}", fmt::join(texts, separator), all > texts.size() ? fmt::format("{}...", separator) : "");
}

}  // namespace

void Note::add(Part part) {
  const auto tenant_of = [](const Part& each) { return std::tie(each.role, each.user); };
  const auto place = std::ranges::lower_bound(parts, tenant_of(part), {}, tenant_of);
  if (place == parts.end() || tenant_of(*place) != tenant_of(part)) {
    parts.insert(place, std::move(part));
  } else {
    add_to_part(*place, part);
  }
}

void Note::count(const RoleId& role, const UserId& user, const JobId& job) {
  add({.role = role, .user = user, .jobs = job.empty() ? std::vector<JobId>() : std::vector{job}});
}

Note::Part Note::sum() const {
  Part all{.count = 0};
  std::ranges::for_each(parts, [&](const Part& part) { add_to_part(all, part); });
  std::ranges::sort(all.jobs);
  return all;
}

Note counted_note(std::string_view code, std::string words, std::uint64_t count) {
  Note note = counted_note(code, std::move(words));
  if (count > 0) {
    note.add({.count = count});
  }
  return note;
}

Note simulated_note() {
  return general_note("simulated",
                      "This ledger is simulated: its frameworks were models, and its starts did not really happen.");
}

Note sample_note() {
  return general_note(
      note_codes::sample,
      "This history is only a sample. It comes from a list of pods, which lacks those that were deleted before it was "
      "taken, and shows only each pod's last size. So the true use and waiting may be far higher. Import a watch, or "
      "record the cluster with `serve --follow-kubernetes`.");
}

Note kept_remark(std::string words) {
  for (const Note& known : {simulated_note(), sample_note()}) {
    if (known.words == words) {
      return known;
    }
  }
  return {NoteCode(note_codes::remark), std::move(words), Note::Reach::whole_ledger};
}

Note about(const Period& period, Note note) {
  note.period = period;
  return note;
}

std::string to_text(const Note& note) {
  if (note.reach != Note::Reach::counted) {
    return note.words;
  }
  const Note::Part sum = note.sum();
  std::vector<std::string> jobs;
  std::ranges::transform(sum.jobs, std::back_inserter(jobs), [](const JobId& job) { return quote(job); });
  std::vector<std::string_view> resources;
  std::ranges::transform(sum.use, std::back_inserter(resources), [](const auto& each) { return each.name.text(); });
  return absl::StrReplaceAll(note.words, {{"{count}", count_text(note, sum.count)},
                                          {"{jobs}", first_few(jobs, sum.count, ", ")},
                                          {"{details}", first_few(sum.details, sum.count, "; ")},
                                          {"{use}", describe(sum.use)},
                                          {"{resources}", fmt::to_string(fmt::join(resources, ", "))},
                                          {"{amount}", in_cents(sum.amount)}});
}

std::vector<std::string> texts_of(const Notes& notes) {
  std::vector<std::string> texts;
  std::ranges::transform(notes, std::back_inserter(texts), [](const Note& note) { return to_text(note); });
  return texts;
}

void add_note(Notes& notes, Note note) {
  const bool is_void = note.reach == Note::Reach::counted && note.parts.empty() && !note.may_have_more;
  if (!is_void && std::ranges::find(notes, note) == notes.end()) {
    notes.push_back(std::move(note));
  }
}

void add_notes(Notes& notes, const Notes& more) {
  std::ranges::for_each(more, [&](const Note& note) { add_note(notes, note); });
}

std::size_t keep_parts(Notes& notes, const std::function<bool(const Note::Part&)>& is_own, std::size_t caveats) {
  Notes kept;
  std::size_t caveats_kept = 0;
  for (std::size_t index = 0; index < notes.size(); ++index) {
    Note& note = notes[index];
    note.may_have_more |= std::erase_if(note.parts, [](const Note::Part& part) { return part.role.empty(); }) > 0;
    std::erase_if(note.parts, std::not_fn(is_own));
    add_note(kept, std::move(note));
    caveats_kept = index < caveats ? kept.size() : caveats_kept;
  }
  notes = std::move(kept);
  return caveats_kept;
}

}  // namespace fairledger
