#include "ledger/statement.h"

#include "allocator/role_path.h"
#include "ledger/history/known_names.h"
#include "ledger/usage/billing/bills.h"

namespace fairledger {
namespace {

constexpr std::array<std::vector<BillLine> Statement::*, 4> line_lists{&Statement::lines, &Statement::credits,
                                                                       &Statement::adjustments, &Statement::unpriced};

void add_bill(const Bill& bill, Statement& statement) {
  statement.period.extend_to(bill.period);
  statement.currency = bill.rates.currency;
  std::ranges::copy(bill.lines, std::back_inserter(statement.lines));
  std::ranges::copy(bill.credits, std::back_inserter(statement.credits));
  std::ranges::copy(bill.adjustments, std::back_inserter(statement.adjustments));
  std::ranges::copy(bill.unpriced, std::back_inserter(statement.unpriced));
  add_notes(statement.caveats, bill.caveats);
  add_notes(statement.notes, bill.notes);
  add_notes(statement.unmatched_prices, bill.unmatched_prices);
}

class StatementMaker {
 public:
  StatementMaker(const Journal& journal, const BillingState& state, const StatementQuery& query,
                 const Progress& progress)
      : journal_(journal), state_(state), query_(query), progress_(progress) {}

  Statement make() {
    MonthPeriods open;
    for (Month month = query_.months.first; month <= query_.months.last(); month = month + 1) {
      if (const auto closed = state_.closed().find(month); closed != state_.closed().end()) {
        add_closed(closed->second);
      } else {
        open[month] = state_.period_of(month, query_.zone);
      }
    }
    if (open.empty()) {
      statement_.ledger.root = journal_.root_at(statement_.ledger.size);
    } else {
      add_open(open);
    }
    std::ranges::for_each(bills_, [&](const auto& each) { add_bill(each.second.bill, statement_); });
    statement_.currency = open.empty() ? statement_.currency : bills_.at(open.begin()->first).bill.rates.currency;
    const RoleScope scope = narrow();
    if (query_.with_jobs) {
      add_jobs(scope);
    }
    return std::move(statement_);
  }

 private:
  void add_closed(const Entered<MonthClosed>& closed) {
    const Bill& bill = closed.body.bill;
    bills_[bill.month] = closed.body;
    statement_.closings.push_back({bill.month, closed.stamp});
    statement_.ledger.size = std::max(statement_.ledger.size, closed.size);
    statement_.zone = Zone(bill.zone);
  }

  void add_open(const MonthPeriods& months) {
    const std::optional<Rates> rates = state_.open_rates(query_.rates);
    if (!rates) {
      refuse("{} is not closed, and has no prices yet; give them with --rates FILE", to_text(months.begin()->first));
    }
    if (!query_.rates) {
      statement_.notes.push_back(general_note("default_rates", "What is still open is priced at the rates of {}.",
                                              to_text(state_.latest_bill()->month)));
    }
    statement_.ledger = journal_.head();
    statement_.zone = query_.zone;
    const RecordedUse use(journal_);
    for (Bill& bill : open_bills(use, state_, months, *rates, query_.zone, progress_)) {
      if (bill.period != bill.month.period_in(query_.zone)) {
        bill.notes.push_back(
            general_note("zones_meet", "{} begins and ends where it meets the months that were closed in another zone.",
                         to_text(bill.month)));
      }
      const Month month = bill.month;
      bills_[month] = {std::move(bill), use.size()};
    }
  }

  bool has_lines_in(const RoleScope& scope) const {
    return std::ranges::any_of(line_lists, [&](auto list) {
      return std::ranges::any_of(statement_.*list, [&](const BillLine& line) { return scope.has(line.role); });
    });
  }

  RoleScope scope_of_role() {
    if (RoleScope scope = scope_of(journal_, {query_.role}); has_lines_in(scope)) {
      return scope;
    }
    const KnownNames known = known_names(journal_, query_.within);
    const RoleId role = known.role_named(query_.role);
    if (!known.roles.contains(role.name())) {
      unknown_role_ = {unknown_name_note("role", role.name(), known.roles)};
    }
    return RoleScope({role});
  }

  RoleScope narrow() {
    RoleScope scope = query_.role.empty() ? query_.within : scope_of_role();
    if (scope.is_whole()) {
      return scope;
    }
    for (const auto list : line_lists) {
      std::erase_if(statement_.*list,
                    [&](const BillLine& line) { return !scope.has(line.role) || !query_.within.has(line.role); });
    }
    statement_.roles = query_.role.empty() ? query_.within.roots() : std::vector{query_.role};
    statement_.unmatched_prices.clear();
    for (Notes* notes : {&statement_.caveats, &statement_.notes}) {
      scope.narrow(*notes);
      query_.within.narrow(*notes);
    }
    statement_.caveats.insert(statement_.caveats.begin(), unknown_role_.begin(), unknown_role_.end());
    return scope;
  }

  void add_jobs(const RoleScope& scope) {
    using enum UsageKey;
    std::map<std::pair<Tenant, JobGroup>, Statement::Job> jobs;
    for (const auto& [month, billed] : bills_) {
      const RecordedUse use(journal_, billed.basis);
      Prices prices(use, billed.bill.rates);
      const UsageQuery query{.period = billed.bill.period, .keys = {role, user, job, partition, qos}, .within = scope};
      for (const UsageReport::Row& row : prices.itemised(query, {}, progress_).rows) {
        if (!query_.within.has(row.tenant.role)) {
          continue;
        }
        const Statement::Job unused{.job = JobId(row.group.job),
                                    .role = row.tenant.role,
                                    .user = row.tenant.user,
                                    .partition = row.group.partition,
                                    .qos = row.group.qos,
                                    .pod_name = row.group.pod_name};
        Statement::Job& listed = jobs.try_emplace({row.tenant, row.group}, unused).first->second;
        for (const auto& [resource, used, price] : prices.parts_of(row)) {
          listed.used.add(resource, price ? used : AmountTime());
          listed.cost += cost_at(price.value_or(Money()), resource, used);
        }
      }
    }
    statement_.jobs.emplace();
    std::ranges::for_each(jobs, [&](auto& each) { statement_.jobs->push_back(std::move(each.second)); });
    std::ranges::stable_sort(*statement_.jobs, {}, &Statement::Job::role);
  }

  const Journal& journal_;
  const BillingState& state_;
  const StatementQuery& query_;
  const Progress& progress_;
  std::map<Month, MonthClosed> bills_;  // the open ones too, by today's ledger
  Notes unknown_role_;
  Statement statement_{.months = query_.months, .period = Period::nothing()};
};

}  // namespace

Notes notes_of(const Bill& bill) {
  Statement statement{.period = Period::nothing()};
  add_bill(bill, statement);
  return statement.all_notes();
}

Money sum_of(const std::vector<BillLine>& lines) {
  Money sum;
  std::ranges::for_each(lines, [&](const BillLine& line) { sum += line.amount; });
  return sum;
}

Money Statement::total() const { return sum_of(lines) + sum_of(credits) + sum_of(adjustments); }

ResourceTime Statement::all_unpriced() const {
  ResourceTime all;
  std::ranges::for_each(unpriced, [&](const BillLine& line) { all.add(line.resource, line.used); });
  return all;
}

Notes Statement::first_notes() const {
  Notes first = caveats;
  add_note(first, unpriced_note_of(unpriced));
  return first;
}

Notes Statement::all_notes() const {
  Notes all = first_notes();
  add_notes(all, unmatched_prices);
  add_notes(all, notes);
  return all;
}

Statement report_statement(const Journal& journal, const BillingState& state, const StatementQuery& query,
                           const Progress& progress) {
  return StatementMaker(journal, state, query, progress).make();
}

std::map<RoleId, Statement> split_by_role(const Statement& statement, std::optional<int> depth) {
  std::map<RoleId, Statement> parts;
  const auto group_of = [&](const RoleId& role) { return depth ? cut_to_depth(role, *depth) : role; };
  const auto part_of = [&](const RoleId& role) -> Statement& {
    const RoleId group = group_of(role);
    const auto [place, is_new] = parts.try_emplace(group);
    Statement& part = place->second;
    if (is_new) {
      part = {statement.ledger, statement.caveats, statement.notes,    {},      statement.months,
              statement.period, statement.zone,    statement.currency, {group}, statement.closings};
      part.jobs = statement.jobs ? std::optional(std::vector<Statement::Job>()) : std::nullopt;
      for (Notes* notes : {&part.caveats, &part.notes}) {
        std::erase_if(*notes, [](const Note& note) { return note.reach == Note::Reach::whole_ledger; });
        keep_parts(*notes, [&](const Note::Part& each) { return group_of(each.role) == group; });
      }
    }
    return part;
  };
  for (const auto list : line_lists) {
    std::ranges::for_each(statement.*list, [&](const BillLine& line) { (part_of(line.role).*list).push_back(line); });
  }
  if (statement.jobs) {
    std::ranges::for_each(*statement.jobs, [&](const Statement::Job& job) { part_of(job.role).jobs->push_back(job); });
  }
  return parts;
}

}  // namespace fairledger
