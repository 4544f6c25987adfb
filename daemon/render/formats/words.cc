#include "daemon/render/formats/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include "allocator/text.h"
#include "ledger/history/role_scope.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {

std::string word_for(const View& view, std::string_view key) {
  if (view.format == Format::csv) {
    return std::string(key);
  }
  for (const auto& [ours, theirs] : {std::pair<std::string_view, std::string_view>("role", view.words.role),
                                     {"agent", view.words.agent},
                                     {"job", view.words.job},
                                     {"qos", "QOS"},
                                     {"wckey", "WCKey"},
                                     {"gpu_type", "GPU type"}}) {
    if (key == ours) {
      return std::string(theirs);
    }
  }
  return std::string(key);
}

std::string listed(const std::vector<std::string>& items) {
  return items.size() < 2 ? fmt::to_string(fmt::join(items, ""))
                          : fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string counted(std::uint64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", format_number(count), thing, count == 1 ? "" : "s");
}

bool is_others(const View& view, std::string_view name) {
  return view.is_narrowed && name == RoleScope::others().text();
}

std::string tenant_text(const View& view, Level by, std::string_view name) {
  const std::string_view word = by == Level::role ? view.words.role : to_text(by);
  return is_others(view, name) ? fmt::format("other {}s", word) : fmt::format("{} {}", word, quote(name));
}

std::string_view entitlement_basis(const View& view) {
  constexpr std::array bases{"", " by an ideal fair share", " by an ideal fair share (not Slurm's own rule)",
                             " by an ideal fair share (not Kubernetes's own rule)", " by Kueue's quotas and weights"};
  return bases.at(static_cast<std::size_t>(view.words.scheduler));
}

std::pair<Notes, std::size_t> without_note_on_entitlement(const View& view, Notes notes, std::size_t caveats) {
  const auto is_said = [&](const Note& note) { return note.is("ideal_shares") && !entitlement_text(view).empty(); };
  caveats -= static_cast<std::size_t>(std::ranges::count_if(std::span(notes).first(caveats), is_said));
  std::erase_if(notes, is_said);
  return {std::move(notes), caveats};
}

std::string entitlement_text(const View& view) {
  using enum Vocabulary::Scheduler;
  switch (view.words.scheduler) {
    case own:
      return "";
    case kueue:
      return "Entitlement, and so a shortfall, is measured against each queue's nominal quota and its fair part of "
             "what others leave unused.";
    default:
      return fmt::format(
          "Entitlement, and so a shortfall, is measured against an ideal fair share: at each moment the cluster is "
          "divided by weight "
          "among those who want it. That is not {}, which has priorities of its own.",
          view.words.scheduler == slurm
              ? "the rule of Slurm"
              : (view.words.scheduler == kubernetes ? "the rule of Kubernetes" : "the rule of this scheduler"));
  }
}

}  // namespace fairledger::render
