#pragma once

#include <string>
#include <string_view>
#include "daemon/render/formats/view.h"

namespace fairledger::render {

// The reader's own word for one of our keys, such as "account" for "role". CSV keeps the key.
std::string word_for(const View& view, std::string_view key);
inline std::string word_for(const View& view, Level level) { return word_for(view, to_text(level)); }

// "a, b and c"
std::string listed(const std::vector<std::string>& items);

// "1 job", "1,200 jobs".
std::string counted(std::uint64_t count, std::string_view thing);

// Whether the name stands for all that a narrowed reader may not see.
bool is_others(const View& view, std::string_view name);
// `account "physics"`, or "other accounts".
std::string tenant_text(const View& view, Level by, std::string_view name);

// What "entitled" is measured against, to follow that word. Empty for our own allocator, whose rule it is.
std::string_view entitlement_basis(const View& view);
// The same as a sentence of its own, to go with a table.
std::string entitlement_text(const View& view);
// For a report that has that sentence: its notes but for the one that says the same, and how many are then caveats.
std::pair<Notes, std::size_t> without_note_on_entitlement(const View& view, Notes notes, std::size_t caveats = 0);

}  // namespace fairledger::render
