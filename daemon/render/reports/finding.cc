#include "daemon/render/reports/finding.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/text.h"
#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

std::string hours_text(const Finding& finding, const ResourceTime& totals) {
  return hours_number(finding.resource, totals[finding.resource]) + " " + hours_unit(finding.resource);
}

std::string in_queue_text(const Finding& finding, const std::string& who, const std::string& span) {
  const std::string when = "for " + span;
  const Finding::InQueue& facts = finding.in_queue.value();
  if (finding.kind == Finding::Kind::below_nominal) {
    return fmt::format(
        "Queue {} was kept below its nominal quota of flavor {} {}. It had {} on average of a quota of {}, while {} "
        "had borrowed the rest. Workloads within its quota waited, first {}, and went {} short. Setting "
        "reclaimWithinCohort on the queue lets it take its quota back.",
        quote(facts.queue.text()), quote(facts.flavor.text()), when, average_text(finding, finding.used),
        average_text(finding, finding.entitled),
        facts.borrower.empty() ? "another queue" : "queue " + quote(facts.borrower.text()), quote(facts.workload),
        hours_text(finding, finding.shortfall));
  }
  if (finding.kind == Finding::Kind::repeated_preemption) {
    return fmt::format(
        "{} was preempted {} times {}. That threw away {} of work, unless it was saved in checkpoints. Workload {} "
        "lost most.",
        who, facts.evictions, "in " + span, hours_text(finding, finding.shortfall), quote(facts.workload));
  }
  return fmt::format(
      "GPUs were free but too scattered {}: Workload {} was admitted, and a pod of it needed {} on one node. The nodes "
      "that it could use had {} free on average, and none had enough.",
      when, quote(facts.workload), average_text(finding, finding.shortfall),
      describe(finding.resource, AmountSum{facts.free.count / finding.period.length().count()}));
}

std::string turn_text(const View& view, const Finding::Turn& turn, const std::string& who, const std::string& when,
                      Level by) {
  const std::string owner = tenant_text(view, by, turn.delayed_tenant.text());
  return fmt::format(
      "{} went out of turn. Its job {} took the room in which {} could have started, and delayed that {}. By the "
      "site's rules their priorities were {} and {}. "
      "The usual cause is a priority raised by hand, or a choice of nodes that Slurm does not record. If it was "
      "neither, it may be a bug.",
      who, quote(turn.job),
      is_others(view, turn.delayed.text()) ? "a job of " + owner
                                           : fmt::format("job {} of {}", quote(turn.delayed), owner),
      when, format_number(turn.priority), format_number(turn.delayed_priority));
}

}  // namespace

void write_holder(JsonWriter& json, const Finding::Holder& holder, Level by,
                  void (*write_totals)(JsonWriter&, const ResourceTime&)) {
  write_totals(json.name(to_text(by), holder.tenant).key("excess"), holder.excess);
  json.key("users").begin_array();
  for (const auto& [user, used] : holder.users) {
    write_totals(json.begin_object().name("user", user).key("used"), used);
    json.end_object();
  }
  json.end_array().key("jobs").begin_array();
  for (const auto& [job, user, used] : holder.jobs) {
    write_totals(json.begin_object().name("job", job).name("user", user).key("used"), used);
    json.end_object();
  }
  json.end_array();
}

void write_blame(JsonWriter& json, const Finding& finding, Level by,
                 void (*write_totals)(JsonWriter&, const ResourceTime&)) {
  write_totals(json.key("shortfall"), finding.shortfall);
  json.key("held_by").begin_array();
  for (const Finding::Holder& holder : finding.held_by) {
    write_holder(json.begin_object(), holder, by, write_totals);
    json.end_object();
  }
  json.end_array().key("causes").begin_object();
  for (std::size_t cause = 0; cause < cause_count; ++cause) {
    if (!finding.causes.at(cause).empty()) {
      write_totals(json.key(to_text(static_cast<Cause>(cause))), finding.causes.at(cause));
    }
  }
  json.end_object();
}

std::string average_text(const Finding& finding, const ResourceTime& totals) {
  return describe(finding.resource, AmountSum{totals[finding.resource].count / finding.period.length().count()});
}

std::string phrase_of(const View& view, Cause cause) {
  constexpr std::array<std::string_view, cause_count> phrases{"the allocator was down",
                                                              "offers were refused or left unanswered",
                                                              "free resources were held back for others",
                                                              "free resources lay in pieces too small",
                                                              "usable resources lay idle",
                                                              "others sat on offers",
                                                              "others' tasks held the resources"};
  const bool has_tasks = view.words.scheduler == Vocabulary::Scheduler::own;
  return cause == Cause::others_tasks && !has_tasks ? fmt::format("others' {}s held the resources", view.words.job)
                                                    : std::string(phrases.at(static_cast<std::size_t>(cause)));
}

std::string causes_text(const View& view, const Finding& finding) {
  if (!finding.is_explained) {
    return fmt::format(" The cause is not in the record: there was mostly room for its {}s.", view.words.job);
  }
  std::vector<std::pair<double, std::string>> parts;
  for (std::size_t cause = 0; cause < cause_count; ++cause) {
    const double part =
        finding.causes.at(cause)[finding.resource].hours() / finding.shortfall[finding.resource].hours();
    if (part >= 0.005) {
      parts.emplace_back(part, phrase_of(view, static_cast<Cause>(cause)));
    }
  }
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.first; });
  std::vector<std::string> texts;
  std::ranges::transform(parts, std::back_inserter(texts),
                         [](const auto& part) { return fmt::format("{} ({:.0f}%)", part.second, 100 * part.first); });
  return texts.empty() ? "" : fmt::format(" Why: {}.", fmt::join(texts, "; "));
}

std::string holders_text(const View& view, const Finding& finding, Level by) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> texts;
  for (const Finding::Holder& holder : finding.held_by) {
    if (finding.is_explained && texts.size() < most_named &&
        holder.excess[finding.resource].count > finding.shortfall[finding.resource].count / 100) {
      const std::string work =
          holder.jobs.empty() ? ""
                              : fmt::format("; its largest {} was {}{}", view.words.job, quote(holder.jobs.front().job),
                                            by == Level::user ? "" : " of " + quote(holder.jobs.front().user));
      texts.push_back(fmt::format("{} ({}{})", tenant_text(view, by, holder.tenant.text()),
                                  average_text(finding, holder.excess), texts.empty() ? work : ""));
    }
  }
  return texts.empty() ? "" : fmt::format(" Above their entitlement: {}.", fmt::join(texts, ", "));
}

std::string summary_of(const View& view, const Finding& finding, Level by) {
  const std::string who = capitalised(tenant_text(view, by, finding.tenant.text()));
  const std::string span = fmt::format("{} from {} {}", format_duration(finding.period.length()),
                                       view.zone.local(finding.period.from), view.zone.name());
  const std::string when = "for " + span;
  const auto average = [&](const ResourceTime& totals) { return average_text(finding, totals); };
  const std::string others = finding.shortfall.empty()
                                 ? ""
                                 : fmt::format(", while others went {} short", hours_text(finding, finding.shortfall));
  switch (finding.kind) {
    case Finding::Kind::starvation:
    case Finding::Kind::unmet_guarantee:
      return fmt::format(
          "{} {} {}. It had {} on average, and was {} {}{}. So it went {} short.{}{}", who,
          finding.kind == Finding::Kind::starvation ? "starved" : "did not get its guarantee", when,
          average(finding.used), finding.kind == Finding::Kind::starvation ? "entitled to" : "guaranteed",
          average(finding.entitled), finding.kind == Finding::Kind::starvation ? entitlement_basis(view) : "",
          hours_text(finding, finding.shortfall), causes_text(view, finding), holders_text(view, finding, by));
    case Finding::Kind::overshoot:
      return fmt::format(
          "{} was carried past its share by one large offer, {}: it held {} more than the {} that it was entitled "
          "to{}.",
          who, when, average(finding.excess), average(finding.entitled), others);
    case Finding::Kind::hoarding:
      return fmt::format("{} kept {} on offer without using them, {}{}.", who, average(finding.excess), when, others);
    case Finding::Kind::out_of_turn:
      return turn_text(view, finding.turn.value(), who, when, by);
    case Finding::Kind::below_nominal:
    case Finding::Kind::repeated_preemption:
    case Finding::Kind::scattered:
      return in_queue_text(finding, who, span);
    case Finding::Kind::breached_limit:
      break;
  }
  return fmt::format("{} was {} above its limit of {}, {}.", who, average(finding.excess), average(finding.entitled),
                     when);
}

std::string explanation_link(const View& view, const Finding& finding, Level by) {
  if (finding.in_queue) {
    return explained_cell(view, "job", finding.in_queue->workload.text()).link;
  }
  if (finding.turn) {
    return explained_cell(
               view, "job",
               (is_others(view, finding.turn->delayed.text()) ? finding.turn->job : finding.turn->delayed).text())
        .link;
  }
  return explained_cell(view, to_text(by), finding.tenant.text(), finding.period).link;
}

std::string next_command(const View& view, const Finding& finding, Level by) {
  const std::string ledger = shell_word(view.ledger);
  if (finding.in_queue) {
    return fmt::format("fairledger explain --ledger {} --job={}", ledger,
                       shell_word(finding.in_queue->workload.text()));
  }
  if (finding.turn) {
    return fmt::format("fairledger explain --ledger {} --job={} --at {}", ledger,
                       shell_word(finding.turn->delayed.text()), view.zone.rfc3339(finding.period.from));
  }
  if (finding.kind == Finding::Kind::overshoot || by == Level::framework) {
    return fmt::format("fairledger replay --ledger {} --set offers.chunk=fair-share", ledger);
  }
  if (finding.kind == Finding::Kind::hoarding) {
    return fmt::format("fairledger replay --ledger {} --set offers.timeout_s=60", ledger);
  }
  const Instant middle =
      std::max(finding.period.from,
               Instant(std::chrono::floor<std::chrono::seconds>(finding.period.from + finding.period.length() / 2)));
  return fmt::format(
      "fairledger explain --ledger {} --{}{}{} --at {}", ledger,
      by == Level::role && (view.words.role == "account" || view.words.role == "namespace") ? view.words.role
                                                                                            : to_text(by),
      finding.tenant.text().starts_with('-') ? "=" : " ", shell_word(finding.tenant.text()), view.zone.rfc3339(middle));
}

}  // namespace fairledger::render
