#include "daemon/render/reports/waits.h"

#include <fmt/format.h>

#include "daemon/render/formats/table.h"
#include "daemon/render/reports/finding.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

double part_of(Duration part, Duration whole) { return std::chrono::duration<double>(part) / whole; }

std::string lead_for(Duration part, Duration whole) {
  if (part == whole) {
    return "For all of it";
  }
  const double percent = 100 * part_of(part, whole);
  return percent < 1 ? "For under 1% of it" : fmt::format("For {:.0f}% of it", std::min(percent, 99.0));
}

// "8 a100s"
std::string count_text(const Kind& resource, AmountSum amount) {
  if (!is_gpu_type(resource)) {
    return describe(resource, amount);
  }
  const std::string number = format_number(amount.thousandths, 1000, 1);
  return fmt::format("{} {}{}", number, gpu_type_of(resource), number == "1" ? "" : "s");
}

std::string shortage_text(const Waits::Shortage& shortage, const Explanation& explanation) {
  std::string where = shortage.partition.empty() ? "" : " in partition " + quote(shortage.partition.text());
  if (const std::string_view nodes = shortage.nodes.text(); !nodes.empty()) {
    const bool are_several = nodes.find_first_of("[,") != std::string_view::npos;
    where =
        fmt::format(" on the {}{} that could take the work ({})", are_several ? "nodes" : "one node",
                    shortage.partition.empty() ? "" : " of " + quote(shortage.partition.text()),
                    nodes.size() > 80
                        ? std::string(nodes.substr(0, nodes.rfind(',', 80) < 80 ? nodes.rfind(',', 80) : 80)) + ", ..."
                        : std::string(nodes));
  }
  if (shortage.resource == Kind()) {
    return fmt::format("the nodes that were up{} were too few or too small, even if empty", where);
  }
  const auto number = [&](AmountSum amount) {
    return shortage.resource.is_in_bytes() ? describe(shortage.resource, amount)
                                           : format_number(amount.thousandths, 1000, 1) + " of them";
  };
  const std::string all = count_text(shortage.resource, shortage.capacity);
  std::string text =
      shortage.busy.thousandths >= shortage.capacity.thousandths
          ? fmt::format("all {}{} were busy", all, where)
          : fmt::format("there was no room{}: {} of {} were busy", where,
                        shortage.resource.is_in_bytes() ? number(shortage.busy)
                                                        : format_number(shortage.busy.thousandths, 1000, 1),
                        all);
  std::vector<std::pair<Int128, std::string>> holders;
  if (!shortage.largest_holder.empty()) {
    holders.emplace_back(shortage.held_by_largest.thousandths,
                         fmt::format("{} {} held {}", to_text(explanation.by), quote(shortage.largest_holder.text()),
                                     number(shortage.held_by_largest)));
  }
  if (shortage.held_by_itself.thousandths * 20 > shortage.busy.thousandths) {
    holders.emplace_back(
        shortage.held_by_itself.thousandths,
        fmt::format("{} held {}", explanation.job ? "its own role" : "your own work", number(shortage.held_by_itself)));
  }
  std::ranges::sort(holders, std::greater());
  for (const auto& [amount, holder] : holders) {
    text += ", and " + holder;
  }
  return text + (holders.empty() ? "" : " on average");
}

std::string details_text(const Waits& waits, WaitReason reason) {
  const std::size_t most_named = reason > WaitReason::unexplained ? 1 : 2;
  std::vector<std::string> names;
  for (const auto& [why, length] : waits.details) {
    if (why.reason == reason) {
      names.push_back(why.detail);
    }
  }
  const bool has_more = names.size() > most_named;
  names.resize(std::min(names.size(), most_named));
  return names.empty() ? ""
                       : fmt::format(": {}{}", fmt::join(names, ", "),
                                     has_more ? (most_named == 1 ? ", mostly" : " and others") : "");
}

std::string_view phrase_of(WaitReason reason) {
  constexpr std::array<std::string_view, wait_reason_count> phrases{
      "the work was held, or waited for a dependency or a begin time",
      "a limit was reached",
      "the work would have fitted, but for an outage",
      "there was no room",
      "the work would have fitted, but the room was kept for a job ahead of it",
      "the record does not say why",
      "its own quota was in use or too small, and none was left to borrow",
      "its queue was at a borrowing limit",
      "a lending limit kept idle quota from it",
      "its own quota was lent out",
      "the head of a StrictFIFO queue was in the way",
      "an admission check was not yet done",
      "its pods fitted no node, though it was admitted"};
  return phrases.at(static_cast<std::size_t>(reason));
}

void write_shortages(JsonResult& result, const Explanation& explanation) {
  result.objects("shortages", explanation.waits->shortages, [&](JsonWriter& json, const Waits::Shortage& each) {
    json.key("partition").text_or_null(each.partition.text()).key("nodes").text_or_null(each.nodes.text());
    json.key("resource").text_or_null(each.resource.text()).key("wait_s").seconds(each.length);
    for (const auto& [key, amount] : {std::pair("capacity", each.capacity),
                                      {"busy", each.busy},
                                      {"held_by_itself", each.held_by_itself},
                                      {"held_by_largest", each.held_by_largest}}) {
      json.key(key).number(amount.thousandths, Amount::decimals);
    }
    json.key("largest_holder").text_or_null(each.largest_holder.text());
  });
}

}  // namespace

void write_by_reason(JsonWriter& json, const WaitByReason& wait) {
  json.begin_object();
  for (const auto& [reason, length] : wait.ranked()) {
    json.key(to_text(reason)).seconds(length);
  }
  json.end_object();
}

std::string why_text(const Waits::Why& why) {
  return fmt::format("{}{}{}", phrase_of(why.reason), why.detail.empty() ? "" : ": ", why.detail);
}

std::string reasons_text(const Explanation& explanation) {
  constexpr std::size_t most_shortages = 3;
  const Waits& waits = explanation.waits.value();
  std::vector<std::pair<Duration, std::string>> parts;
  for (auto [reason, length] : waits.wait.ranked()) {
    if (reason != WaitReason::resources) {
      parts.emplace_back(length, std::string(phrase_of(reason)) + details_text(waits, reason));
      continue;
    }
    for (std::size_t index = 0; index < std::min(waits.shortages.size(), most_shortages); ++index) {
      parts.emplace_back(waits.shortages[index].length, shortage_text(waits.shortages[index], explanation));
      length -= waits.shortages[index].length;
    }
    parts.emplace_back(length, "something else was scarce");
  }
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.first; });
  std::string text;
  for (const auto& [length, phrase] : parts) {
    if (length * 200 >= waits.wait.total()) {
      text += fmt::format(" {} {}.", lead_for(length, waits.wait.total()), phrase);
    }
  }
  return text;
}

void write_reason_table(const View& view, const Explanation& explanation) {
  const WaitByReason& wait = explanation.waits->wait;
  Table table(view, explanation.ledger);
  table.text_column("reason").number_column(view.format == Format::csv ? "wait_s" : "wait").number_column("part");
  for (const auto& [reason, length] : wait.ranked()) {
    const double part = part_of(length, wait.total());
    table << to_text(reason) << duration_cell(length)
          << Cell{format_percent(part), fmt::format("{:.6f}", part), Tone::plain, {{"bad", 0, part}}};
  }
  table.finish();
}

void write_span_table(const View& view, const Waits& waits) {
  Table table(view, {});
  table.text_column("from").number_column("for").text_column("reason").text_column("detail");
  for (const auto& [period, why] : waits.spans) {
    table << time_cell(view, period.from) << duration_cell(period.length()) << to_text(why.reason) << why.detail;
  }
  table.finish();
}

void write_holder_table(const View& view, const Explanation& explanation) {
  const Waits& waits = explanation.waits.value();
  const auto main = std::ranges::find_if(waits.shortages, [](const auto& each) { return each.resource != Kind(); });
  const Kind resource = main == waits.shortages.end() ? Kind::cpus() : main->resource;
  Table table(view, {});
  table.text_column(fmt::format("held by {}", to_text(explanation.by))).number_column(hours_unit(resource));
  table.text_column("its largest job").text_column("of user");
  for (const Waits::Holder& holder : waits.held_by) {
    const Finding::HeldJob job = holder.jobs.empty() ? Finding::HeldJob() : holder.jobs.front();
    if (holder.used[resource].count > 0) {
      table << holder.tenant.text() << hours_cell(resource, holder.used) << job.job.text() << job.user.text();
    }
  }
  table.finish();
}

void write_longest_table(const View& view, const Waits& waits) {
  Table table(view, {});
  table.text_column("longest waits").text_column("user").text_column("submitted");
  table.number_column("wait").text_column("mostly");
  for (const auto& [id, user, submit, wait] : waits.longest) {
    table << id.text() << user.text() << time_cell(view, submit) << duration_cell(wait.total())
          << to_text(wait.ranked().front().first);
  }
  table.finish();
}

std::string evictions_text(const Waits& waits) {
  std::int64_t count = 0;
  ResourceTime lost;
  std::ranges::for_each(waits.evictions, [&](const Waits::Eviction& each) {
    count += each.count;
    lost += each.lost;
  });
  const Kind resource = lost[Kind::gpus()].count > 0 ? Kind::gpus() : Kind::cpus();
  return count == 0 ? ""
                    : fmt::format(" {} eviction{} threw away {} {} of work.", format_number(count),
                                  count == 1 ? "" : "s", hours_number(resource, lost[resource]), hours_unit(resource));
}

void write_eviction_table(const View& view, const Waits& waits) {
  constexpr std::size_t most_shown = 20;
  ResourceTime lost;
  std::ranges::for_each(waits.evictions, [&](const Waits::Eviction& each) { lost += each.lost; });
  const Kind resource = lost[Kind::gpus()].count > 0 ? Kind::gpus() : Kind::cpus();
  Table table(view, {});
  table.text_column(waits.evictions.size() > most_shown ? "last evicted" : "evicted")
      .text_column("at")
      .text_column("reason")
      .text_column("for")
      .number_column(hours_unit(resource) + " lost");
  for (const Waits::Eviction& each : std::span(waits.evictions).last(std::min(waits.evictions.size(), most_shown))) {
    table << each.job.text() << time_cell(view, each.time) << each.reason.text() << each.by.text()
          << hours_cell(resource, each.lost);
  }
  table.finish();
}

void write_wait_series(JsonResult& result, const View& view, const Waits& waits) {
  JsonWriter& json = result.key("series").begin_object().key("times").begin_array();
  std::ranges::for_each(waits.times, [&](Instant time) { json.text(view.zone.rfc3339(time)); });
  json.end_array().key("wait").begin_array();
  std::ranges::for_each(waits.steps, [&](const WaitByReason& step) { write_by_reason(json, step); });
  json.end_array().end_object();
}

void write_waits(JsonResult& result, const View& view, const Explanation& explanation) {
  const Waits& waits = explanation.waits.value();
  JsonWriter& json = result.key("wait");
  write_by_reason(json, waits.wait);
  if (explanation.asked_at) {
    result.key("reason").text_or_null(explanation.reason ? to_text(explanation.reason->reason) : "");
    result.key("detail").text_or_null(explanation.reason ? explanation.reason->detail : "");
  }
  result.objects("details", waits.details, [&](JsonWriter& json, const auto& each) {
    const auto& [why, length] = each;
    json.key("reason").text(to_text(why.reason)).key("detail").text(why.detail);
    json.key("wait_s").seconds(length);
  });
  write_shortages(result, explanation);
  if (!waits.evictions.empty() || (explanation.job && !explanation.job->queue.empty())) {
    result.objects("evictions", waits.evictions, [&](JsonWriter& json, const Waits::Eviction& each) {
      json.name("job", each.job)
          .key("time")
          .text(view.zone.rfc3339(each.time))
          .key("reason")
          .text_or_null(each.reason.text());
      write_seconds(json.key("by").text_or_null(each.by.text()).key("count").number(each.count).key("lost"), each.lost);
    });
  }
  result.objects("held_by", waits.held_by, [&](JsonWriter& json, const Waits::Holder& holder) {
    write_holder(json, holder, explanation.by);
    write_seconds(json.key("used"), holder.used);
  });
  if (explanation.job) {
    result.key("spans").begin_array();
    for (const auto& [period, why] : waits.spans) {
      result.item().begin_object().key("from").text(view.zone.rfc3339(period.from));
      json.key("to").text(view.zone.rfc3339(period.to)).key("reason").text(to_text(why.reason));
      json.key("detail").text_or_null(why.detail).end_object();
    }
  } else {
    result.key("from").text(view.zone.rfc3339(waits.period.from));
    result.key("to").text(view.zone.rfc3339(waits.period.to));
    result.key("jobs").number(waits.jobs);
    result.key("longest").begin_array();
    for (const auto& [id, user, submit, wait] : waits.longest) {
      result.item().begin_object().name("job", id).name("user", user);
      write_by_reason(
          json.key("submit").text(view.zone.rfc3339(submit)).key("wait_s").seconds(wait.total()).key("wait"), wait);
      json.end_object();
    }
  }
  json.end_array();
}

}  // namespace fairledger::render
