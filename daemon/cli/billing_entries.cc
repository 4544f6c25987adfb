// Commands that journal a closed month, a credit, a charge, a grant, or what corrects one.
#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/entry_options.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/billing.h"
#include "daemon/rpc/client.h"
#include "daemon/service/presence.h"
#include "ledger/usage/billing/new_entries.h"

namespace fairledger::cli {
namespace {

using MakeEntry = BillingEntry::Body (*)(const Arguments&, const Billing&);

std::string actor_of(const Arguments& arguments) {
  if (arguments.actor) {
    return text_in("--actor", arguments.actor);
  }
  const passwd* const user = ::getpwuid(::geteuid());
  return user == nullptr ? fmt::format("unix user {}", ::geteuid()) : user->pw_name;
}

// A daemon that allocates never lets go of its ledger's lock, so it does the writing.
void write_entry(const std::string& ledger, HistoryKind kind, const BillingEntry& entry) {
  if (const auto socket = kind == HistoryKind::decided ? service::Presence::socket_of_daemon(ledger) : std::nullopt) {
    rpc::record(*socket, entry);
  } else {
    Journal::write(ledger, std::chrono::seconds(kind == HistoryKind::decided ? 5 : 120)).record(entry);
  }
}

// The sum of those credits and adjustments of a month that `counts` takes.
Money sum_on(Month month, const Billing& billing, const BillingState& state, const std::optional<Rates>& rates,
             const std::function<bool(const BillLine&)>& counts) {
  Statement statement = report_statement(billing.journal, state, {{month}, billing.zone, rates});
  std::erase_if(statement.credits, std::not_fn(counts));
  std::erase_if(statement.adjustments, std::not_fn(counts));
  return sum_of(statement.credits) + sum_of(statement.adjustments);
}

Note note_on_void(const Billing& billing, EntryNumber entry) {
  std::optional<Month> month;
  const auto look = [&](const auto& each) { month = each.stamp.number == entry ? each.body.month : month; };
  std::ranges::for_each(billing.state.credits(), look);
  std::ranges::for_each(billing.state.charges(), look);
  if (month && billing.state.closed().contains(*month)) {
    return general_note("voided", "The statement of {} is closed, and keeps it. That of {} reverses it.",
                        to_text(*month), to_text(billing.state.first_open_after(*month)));
  }
  return month ? general_note("voided", "The statement of {} no longer has it.", to_text(*month))
               : general_note("voided", "The budgets no longer have it.");
}

// What the entry does to a ledger that does not have it yet.
render::EntryMade effect_of(const Billing& billing, BillingEntry entry) {
  render::EntryMade made{.ledger = billing.journal.head()};
  BillingState after = billing.state;
  after.follow(made.ledger.size + 1, entry);
  const auto of_credit = [&](const Credit& credit) {
    if (!credit.jobs.empty() && after.open_rates(billing.rates)) {
      made.worth = sum_on(credit.month, billing, after, billing.rates,
                          [&](const BillLine& line) { return line.entry == entry.stamp.number; });
    }
  };
  const auto of_correction = [&](const Correction& correction) {
    const Month open = after.first_open_after(correction.month);
    const auto counts = [](const BillLine& /*line*/) { return true; };
    made.worth = sum_on(open, billing, after, {}, counts) - sum_on(open, billing, billing.state, {}, counts);
    made.notes = {general_note("corrected", "The statement of {} stays as it is, and that of {} has the adjustments.",
                               to_text(correction.month), to_text(open))};
  };
  std::visit(
      Overloaded{of_credit, of_correction, [&](const MonthClosed& closed) { made.notes = notes_of(closed.bill); },
                 [&](const Voiding& voiding) { made.notes = {note_on_void(billing, voiding.entry)}; },
                 [](const auto&) {}},
      entry.body);
  made.entry = std::move(entry);
  return made;
}

// The flags are read against the ledger as it was before that entry, and must then give the same.
render::EntryMade repeat_of(Arguments arguments, MakeEntry make, LedgerSize size, BillingEntry earlier) {
  arguments.as_of = std::to_string(size - 1);
  arguments.force = true;
  const Billing before(arguments);
  const auto is_same = [&] {
    try {
      return have_same_content(make(arguments, before), earlier.body);
    } catch (const Error& error) {
      return error.kind() == Error::Kind::bad_input ? false : throw;
    }
  };
  if (!is_same()) {
    refuse("the idempotency key {} was used for entry {}, which has other content; give each entry a key of its own",
           quote(earlier.stamp.retry_key), number(earlier.stamp.number));
  }
  tell("note", "that key was used before, so nothing was changed; this is the entry that it made");
  return effect_of(before, std::move(earlier));
}

void refuse_repeat(const Billing& billing, const BillingEntry& entry) {
  const auto check = [&](const auto& earlier) {
    if (entry.stamp.made - earlier.stamp.made < std::chrono::days(1) && have_same_content(earlier.body, entry.body)) {
      refuse("entry {} is the same, and {} made it at {}; if both are meant, give --again",
             number(earlier.stamp.number), quote(earlier.stamp.actor), billing.zone.rfc3339(earlier.stamp.made));
    }
  };
  std::ranges::for_each(billing.state.credits(), check);
  std::ranges::for_each(billing.state.charges(), check);
  std::ranges::for_each(billing.state.grants(), check);
}

render::EntryMade make_entry(const Arguments& arguments, const Billing& billing, MakeEntry make) {
  const EntryStamp stamp{billing.state.next_number(),
                         std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()),
                         actor_of(arguments), text_in("--idempotency-key", arguments.retry_key)};
  for (auto& [size, earlier] : billing.journal.billing_entries()) {
    if (!stamp.retry_key.empty() && earlier.stamp.actor == stamp.actor && earlier.stamp.retry_key == stamp.retry_key) {
      return repeat_of(arguments, make, size, std::move(earlier));
    }
  }
  BillingEntry entry{stamp, make(arguments, billing)};
  if (!arguments.again) {
    refuse_repeat(billing, entry);
  }
  render::EntryMade made = effect_of(billing, std::move(entry));
  made.is_dry_run = arguments.dry_run;
  if (!made.is_dry_run) {
    write_entry(arguments.ledger, billing.journal.opening().kind, made.entry);
  }
  return made;
}

// An entry is made without the lock, and made again if another has come between.
ExitStatus enter(const Arguments& arguments, MakeEntry make) {
  Output output(arguments);
  for (;;) {
    const Billing billing(arguments, /*takes_any_rates=*/make == closing_in);
    render::EntryMade made;
    try {
      made = make_entry(arguments, billing, make);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::bad_input ||
          BillingState(journal_of(arguments)).next_number() == billing.state.next_number()) {
        throw;
      }
      continue;
    }
    made.ledger = journal_of(arguments).head();
    render::View view = output.view(billing.journal);
    view.zone = billing.zone;
    render::show(view, made);
    output.finish();
    return ExitStatus::done;
  }
}

}  // namespace

ExitStatus close_command(const Arguments& arguments) { return enter(arguments, closing_in); }
ExitStatus credit_command(const Arguments& arguments) { return enter(arguments, credit_in); }
ExitStatus charge_command(const Arguments& arguments) { return enter(arguments, charge_in); }
ExitStatus grant_command(const Arguments& arguments) { return enter(arguments, grant_in); }
ExitStatus void_command(const Arguments& arguments) { return enter(arguments, voiding_in); }

}  // namespace fairledger::cli
