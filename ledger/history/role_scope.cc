#include "ledger/history/role_scope.h"

#include <algorithm>

#include "allocator/error.h"
#include "allocator/role_path.h"

namespace fairledger {

bool RoleScope::has(const RoleId& role) const {
  return is_whole() ||
         std::ranges::any_of(roots_, [&](const RoleId& root) { return is_within(role.text(), root.text()); });
}

// A note has users' text only as quote() writes it.
std::string RoleScope::without_other_names(std::string_view note) const {
  std::string kept;
  for (std::size_t open = 0; (open = note.find('"')) != std::string_view::npos;) {
    std::size_t close = open + 1;
    while (close < note.size() && note[close] != '"') {
      close += note[close] == '\\' ? 2U : 1U;
    }
    kept += note.substr(0, open);
    kept += has(RoleId(note.substr(open + 1, close - open - 1))) ? note.substr(open, close - open + 1) : "[withheld]";
    note.remove_prefix(std::min(close + 1, note.size()));
  }
  return kept.append(note);
}

void RoleScope::hide_other_names(std::vector<std::string>& notes) const {
  if (is_whole()) {
    return;
  }
  std::erase_if(notes,
                [](const std::string& note) { return note.find(framework_ids_note_start) != std::string::npos; });
  std::ranges::for_each(notes, [&](std::string& note) { note = without_other_names(note); });
}

void refuse_outside_scope(std::string_view detail) { refuse("{}: {}", outside_scope_message, detail); }

}  // namespace fairledger
