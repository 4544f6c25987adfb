#include "ledger/usage/query_notes.h"

#include <algorithm>

namespace fairledger {

Period reported_period(const UsageQuery& query, const Period& span, Notes& notes) {
  if (span.is_nothing()) {
    notes.push_back(general_note("no_history", "The ledger holds no history."));
    return {Instant(), Instant()};
  }
  const Period period{query.period.from == Period().from ? std::min(span.from, query.period.to) : query.period.from,
                      query.period.to == never ? std::max(span.to, query.period.from) : query.period.to};
  if (period.from < span.from || period.to > span.to) {
    notes.push_back(general_note("record_covers", "The record covers only {} to {}; the rest of the period is a gap.",
                                 query.zone.rfc3339(span.from), query.zone.rfc3339(span.to)));
  }
  return period;
}

Notes notes_on_record(const RecordedUse& use, const UsageQuery& query, const Period& period) {
  Notes notes = use.history()->notes(period, query.zone);
  if (!query.role.empty() || !query.user.empty()) {
    const RoleScope roles = query.role.empty() ? RoleScope() : RoleScope(use.paths_of(query.role));
    keep_parts(notes, [&](const Note::Part& part) {
      return roles.has(part.role) && (query.user.empty() || part.user.empty() || part.user == query.user);
    });
  }
  return notes;
}

Notes notes_on_unknown_names(const KnownNames& known, const UsageQuery& query) {
  Notes notes;
  const auto check = [&](std::string_view what, const Name& name, const std::set<Name>& all) {
    if (!name.empty() && !all.contains(name)) {
      notes.push_back(unknown_name_note(what, name, all));
    }
  };
  check("role", query.role.name(), known.roles);
  check("user", query.user.name(), known.users);
  check("partition", query.partition, known.partitions);
  check("QOS", query.qos, known.qos);
  return notes;
}

}  // namespace fairledger
