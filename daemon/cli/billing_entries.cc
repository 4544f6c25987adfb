// Commands that journal a closed month, a credit or a grant.
#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "daemon/cli/billing_options.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/billing.h"
#include "daemon/rpc/client.h"
#include "daemon/service/presence.h"
#include "ledger/history/known_names.h"
#include "ledger/import/settings.h"
#include "ledger/usage/billing/new_entries.h"
#include "replay/audit/job_record.h"

namespace fairledger::cli {
namespace {

using MakeEntry = std::function<BillingEntry::Body(const Billing&)>;

std::string text_in(std::string_view flag, const Arguments::Text& text) {
  if (text) {
    check_imported_name(flag, *text);
  }
  return text.value_or("");
}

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

// An entry is made without the lock, and made again if another has come between.
BillingEntry journal_entry(const Arguments& arguments, std::size_t kind, const MakeEntry& make) {
  EntryStamp stamp{.actor = actor_of(arguments), .retry_key = text_in("--idempotency-key", arguments.retry_key)};
  for (;;) {
    const Billing billing(arguments);
    for (auto& [size, earlier] : billing.journal.billing_entries()) {
      if (!stamp.retry_key.empty() && earlier.stamp.actor == stamp.actor &&
          earlier.stamp.retry_key == stamp.retry_key && earlier.body.index() == kind) {
        tell("note", "that key was used before, so nothing was changed; this is the entry that it made");
        return std::move(earlier);
      }
    }
    stamp.number = billing.state.next_number();
    stamp.made = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    BillingEntry entry{stamp, make(billing)};
    try {
      write_entry(arguments.ledger, billing.journal.opening().kind, entry);
      return entry;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::bad_input || Billing(arguments).state.next_number() == stamp.number) {
        throw;
      }
    }
  }
}

std::optional<Money> credited_by(const Billing& billing, const BillingEntry& entry) {
  const auto* const credit = std::get_if<Credit>(&entry.body);
  if (credit == nullptr || !credit->job) {
    return credit == nullptr ? std::nullopt : std::optional(credit->amount);
  }
  if (!billing.state.open_rates(billing.rates)) {
    return std::nullopt;
  }
  std::vector<BillLine> lines =
      report_statement(billing.journal, billing.state, {{credit->month}, billing.zone, billing.rates}).credits;
  std::erase_if(lines, [&](const BillLine& line) { return line.credit != entry.stamp.number; });
  return -sum_of(lines);
}

template <class Body>
ExitStatus enter(const Arguments& arguments, Body (*make)(const Arguments&, const Billing&)) {
  Output output(arguments);
  const std::size_t kind = BillingEntry::Body(Body()).index();
  render::EntryMade made{.entry = journal_entry(arguments, kind, std::bind_front(make, std::cref(arguments)))};
  const Billing billing(arguments);
  made.ledger = billing.journal.head();
  made.credited = credited_by(billing, made.entry);
  if (const auto* const closed = std::get_if<MonthClosed>(&made.entry.body)) {
    made.notes = report_statement(billing.journal, billing.state, {{closed->bill.month}}).all_notes();
  }
  render::View view = output.view(billing.journal.opening());
  view.zone = billing.zone;
  render::show(view, made);
  output.finish();
  return ExitStatus::done;
}

// In billionths.
Int128 amount_in(const std::string& text, bool is_money) {
  constexpr Int128 largest = Int128{1'000'000'000'000'000} * 1'000'000'000;
  const std::optional<Int128> amount = parse_decimal(trim(text), Money::decimals);
  if (!amount || *amount == 0 || *amount > largest || *amount < -largest) {
    refuse("--amount: expected a number such as 1250.50, not 0 and up to 10^15, not {}", quote(text));
  }
  if (is_money && *amount % Money::cent != 0) {
    refuse("--amount: {} is not in whole cents", quote(text));
  }
  return *amount;
}

MonthClosed closing_in(const Arguments& arguments, const Billing& billing) {
  const std::optional<Rates> rates = billing.state.open_rates(billing.rates);
  if (!arguments.month || !rates) {
    refuse("give --month 2026-10, and its prices with --rates FILE");
  }
  return closing_of(RecordedUse(billing.journal), billing.state, months_of(arguments)->first, *rates, billing.zone,
                    arguments.force, ProgressLine("adding up").callback());
}

Explanation::JobRecord job_to_credit(const Arguments& arguments, const Billing& billing) {
  const JobId id(name_in("--job", arguments.job));
  std::uint64_t matches = 0;
  const std::optional<Explanation::JobRecord> job = audit::find_job(
      billing.journal, id, period_of(arguments, billing.zone), matches, ProgressLine("searching").callback());
  if (!job) {
    refuse("unknown job {}: none of that id was submitted{}", quote(id),
           arguments.from || arguments.to ? " in this period" : "");
  }
  if (matches > 1) {
    refuse("{} jobs have the id {}; choose one by its submit time, with --from and --to", matches, quote(id));
  }
  if (!job->start && job->first_submit == job->submit) {
    refuse("job {} never ran, so it costs nothing", quote(id));
  }
  return *job;
}

Credit credit_in(const Arguments& arguments, const Billing& billing) {
  if (arguments.job.has_value() == arguments.role.has_value() ||
      arguments.role.has_value() != arguments.amount.has_value()) {
    refuse("give either --job J, or else --role R and --amount X");
  }
  if (trim(arguments.reason.value_or("")).empty()) {
    refuse("give a --reason; it is printed on the statement");
  }
  const RecordedUse use(billing.journal);
  if (billing.rates) {
    billing.state.prices(use, *billing.rates);  // refused before the write, and not after it
  }
  const std::optional<Month> month = arguments.month ? std::optional(months_of(arguments)->first) : std::nullopt;
  Credit credit{.reason = text_in("--reason", arguments.reason)};
  if (arguments.job) {
    const Explanation::JobRecord job = job_to_credit(arguments, billing);
    credit.role = job.declared.role;
    credit.job = {job.as_tasks.value_or(job.declared).job, {job.first_submit, job.submit + Duration(1)}};
    if (!job.uid.empty()) {  // no other job has it, so this takes in each resize, also a later one
      credit.job = {job.uid, {Instant(), never}};
    }
    return placed_credit(billing.state, credit, month, job.start.value_or(job.first_submit), billing.zone);
  }
  credit.role = known_role(billing.journal, RoleId(name_in("--role", arguments.role)));
  credit.amount = {amount_in(*arguments.amount, /*is_money=*/true)};
  if (credit.amount < Money()) {
    refuse("--amount: a credit is above 0, and the statement takes it off");
  }
  return placed_credit(billing.state, credit, month, use.span().from, billing.zone);
}

BudgetUnit budget_unit_in(const std::string& text, const Billing& billing) {
  const Bill* const billed = billing.state.latest_bill();
  if (billed != nullptr && !text.empty() && lowercase(billed->rates.currency) == lowercase(text)) {
    return {.currency = billed->rates.currency};
  }
  const std::string word = lowercase(trim(text));
  constexpr std::array<std::string_view, 8> resources{"cpu", "cpus", "gpu", "gpus", "mem", "disk", "billing", "nodes"};
  if (std::ranges::count(resources, word) != 0 || word.find('/') != std::string::npos) {
    return {.resource = word == "gpu" ? Kind::gpus() : within("--unit", [&] { return parse_resource_name(text); })};
  }
  if (word.size() != 3 || word.find_first_not_of("abcdefghijklmnopqrstuvwxyz") != std::string::npos) {
    refuse("--unit: expected a currency such as EUR, or cpus, billing, gpus, gpus/a100 or mem, not {}", quote(text));
  }
  return {.currency = uppercase(word)};
}

BudgetGrant grant_in(const Arguments& arguments, const Billing& billing) {
  if (!arguments.role || !arguments.amount || !arguments.unit || !arguments.from || !arguments.to) {
    refuse("give --role, --amount, --unit, --from and --to");
  }
  within("--role", [&] { check_role(text_in("it", arguments.role)); });
  const BudgetUnit unit = budget_unit_in(*arguments.unit, billing);
  const KnownNames known = known_names(billing.journal);
  BudgetGrant grant{known.role_named(RoleId(*arguments.role)),
                    unit,
                    {amount_in(*arguments.amount, unit.is_money())},
                    period_of(arguments, billing.zone),
                    text_in("--reason", arguments.reason)};
  check_grant(billing.state, grant);
  if (!known.roles.contains(grant.role.name())) {  // a new group gets its grant before its first job
    tell("warning", trim(fmt::format("the ledger has never seen a role {}. {}", quote(grant.role),
                                     nearest_names(grant.role.name(), known.roles))));
  }
  return grant;
}

}  // namespace

ExitStatus close_command(const Arguments& arguments) { return enter(arguments, closing_in); }
ExitStatus credit_command(const Arguments& arguments) { return enter(arguments, credit_in); }
ExitStatus grant_command(const Arguments& arguments) { return enter(arguments, grant_in); }

}  // namespace fairledger::cli
