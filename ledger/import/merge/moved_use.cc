#include "ledger/import/merge/moved_use.h"

#include "allocator/role_path.h"
#include "ledger/text/amount_text.h"

namespace fairledger {
namespace {

void add_use(ResourceTime& sum, const ObservedJob& job, const Period& period) {
  if (job.start) {
    const Period run{*job.start, job.end.value_or(never)};
    const Duration length = run.clipped_to(period).length();
    for (const auto& [kind, amount] : job.resources) {
      sum.add(kind, AmountTime::of(amount, kind == Kind::cpus() ? length - std::min(length, job.suspended) : length));
    }
  }
}

ResourceTime use_in(const ObservedHistory& history, const Period& period) {
  ResourceTime sum;
  history.for_each_job(period, [&](const ObservedJob& job) { add_use(sum, job, period); });
  return sum;
}

ResourceTime excess_of(const ResourceTime& more, const ResourceTime& less) {
  ResourceTime excess;
  for (const auto& [name, total] : more) {
    excess.add(name, std::max(total - less[name], AmountTime()));
  }
  return excess;
}

}  // namespace

std::string use_moved_between_roles(const ObservedHistory& before, const ObservedHistory& after) {
  const BatchEnd& batch = after.imports().back().batch;
  const Period from_then{.from = batch.accounts_since};
  const auto account_of = [](const RoleId& path) { return RoleId(own_name_of(path.text())); };
  const auto has_moved = [&](const RoleId& path) {
    return before.nested(account_of(path), batch.accounts_since) != path;
  };
  if (before.span().clipped_to(from_then).empty() || std::ranges::none_of(batch.accounts, has_moved)) {
    return "";
  }
  ResourceTime moved;
  std::map<RoleId, RoleId> moves;
  before.for_each_job(from_then, [&](const ObservedJob& job) {
    const RoleId account = account_of(job.role);
    const RoleId now = after.nested(account, job.submit);
    if (before.nested(account, job.submit) == job.role && now != job.role && job.start) {
      add_use(moved, job, before.span());
      moves[job.role] = now;
    }
  });
  if (moves.empty()) {
    return "";
  }
  return fmt::format(
      "The accounts move {} of recorded use between roles: from {} to {}{}. If they have not always been so, undo this "
      "with `import --void {}`, and give the time of the change with --since.",
      describe(moved), quote(moves.begin()->first), quote(moves.begin()->second),
      moves.size() > 1 ? fmt::format(", and {} more", moves.size() - 1) : "", number(batch.import));
}

std::string use_changed_in_format_1(const ObservedHistory& before, const ObservedHistory& after,
                                    const Period& imported) {
  Period recorded = Period::nothing();
  for (const ObservedHistory::Import& import : before.imports()) {
    if (!import.batch.lists_files && !import.voided_at) {
      recorded.extend_to(import.batch.span);
    }
  }
  const Period period = recorded.clipped_to(imported);
  if (period.empty()) {
    return "";
  }
  const ResourceTime old_use = use_in(before, period);
  const ResourceTime new_use = use_in(after, period);
  if (old_use == new_use) {
    return "";
  }
  return fmt::format("In the period that was recorded in format 1, this import adds {} and takes away {}.",
                     describe(excess_of(new_use, old_use)), describe(excess_of(old_use, new_use)));
}

}  // namespace fairledger
