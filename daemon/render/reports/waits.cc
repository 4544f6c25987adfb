#include "daemon/render/reports/waits.h"

#include <fmt/format.h>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/table.h"
#include "daemon/render/formats/words.h"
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

// In GB, for memory. Means are shown to a tenth only where that matters.
std::string mean_text(const Kind& resource, AmountSum amount) {
  const Int128 unit = resource.is_in_bytes() ? 1024 * 1000 : 1000;
  return format_number(amount.thousandths, unit, amount.thousandths < 100 * unit ? 1 : 0);
}

// "8 a100s"
std::string count_text(const Kind& resource, AmountSum amount) {
  const std::string number = mean_text(resource, amount);
  if (is_gpu_type(resource)) {
    return fmt::format("{} {}{}", number, gpu_type_of(resource), number == "1" ? "" : "s");
  }
  if (resource.is_in_bytes()) {
    return fmt::format("{} GB of {}", number, resource == Kind::mem() ? "memory" : resource.text());
  }
  return describe(resource,
                  amount.thousandths < 100'000 ? amount : AmountSum{(amount.thousandths + 500) / 1000 * 1000});
}

std::string place_text(const Waits::Shortage& shortage) {
  constexpr std::size_t longest = 80;
  const std::string_view nodes = shortage.nodes.text();
  if (nodes.empty()) {
    return shortage.partition.empty() ? "" : " in partition " + quote(shortage.partition.text());
  }
  return fmt::format(" on the {}{} that could take the work ({}{})",
                     nodes.find_first_of("[,") != std::string_view::npos ? "nodes" : "one node",
                     shortage.partition.empty() ? "" : " of " + quote(shortage.partition.text()),
                     nodes.size() > longest ? nodes.substr(0, std::min(nodes.rfind(',', longest), longest)) : nodes,
                     nodes.size() > longest ? ", ..." : "");
}

// Those that held a twentieth or more, the larger first.
std::string holders_text(const View& view, const Waits::Shortage& shortage, const Explanation& explanation) {
  std::vector<std::pair<Int128, std::string>> holders{
      {shortage.held_by_itself.thousandths,
       explanation.job ? fmt::format("its own {}", view.words.role) : fmt::format("your own {}s", view.words.job)},
      {shortage.largest_holder.empty() ? 0 : shortage.held_by_largest.thousandths,
       tenant_text(view, explanation.by, shortage.largest_holder.text())}};
  std::erase_if(holders, [&](const auto& holder) { return holder.first * 20 <= shortage.busy.thousandths; });
  std::ranges::sort(holders, std::greater());
  std::vector<std::string> parts;
  std::ranges::transform(holders, std::back_inserter(parts), [&](const auto& holder) {
    return fmt::format("{} held {}{}", holder.second, mean_text(shortage.resource, {holder.first}),
                       shortage.resource.is_in_bytes() ? " GB" : "");
  });
  return parts.empty() ? "" : ". On average " + listed(parts);
}

std::string shortage_text(const View& view, const Waits::Shortage& shortage, const Explanation& explanation) {
  const std::string where = place_text(shortage);
  if (shortage.resource == Kind()) {
    return fmt::format("the nodes that were up{} were too few or too small, even if empty", where);
  }
  const std::string all = count_text(shortage.resource, shortage.capacity);
  return (shortage.busy.thousandths >= shortage.capacity.thousandths
              ? fmt::format("all {}{} were busy", all, where)
              : fmt::format("there was no room{}: {} of {} were busy", where,
                            mean_text(shortage.resource, shortage.busy), all)) +
         holders_text(view, shortage, explanation);
}

std::string detail_text(const View& view, const Waits::Why& why) {
  return why.role_ahead.empty()
             ? why.detail
             : fmt::format("{} of {}", why.detail, tenant_text(view, Level::role, why.role_ahead.text()));
}

std::string details_text(const View& view, const Waits& waits, WaitReason reason) {
  const std::size_t most_named = reason > WaitReason::unexplained || reason == WaitReason::priority ? 1 : 2;
  std::vector<std::string> names;
  for (const auto& [why, length] : waits.details) {
    if (why.reason == reason) {
      names.push_back(detail_text(view, why));
    }
  }
  const bool has_more = names.size() > most_named;
  names.resize(std::min(names.size(), most_named));
  return names.empty() ? "" : fmt::format("{} {}", has_more ? ". Most often:" : ":", fmt::join(names, "; "));
}

std::string phrase_of(const View& view, WaitReason reason) {
  constexpr std::array<std::string_view, wait_reason_count> phrases{
      "the work was held, or waited for a dependency or a begin time",
      "a limit was reached",
      "the work would have fitted, but nodes were down or reserved",
      "there was no room",
      "the work would have fitted, but the room was kept for a {} ahead of it",
      "the cause is not in the record",
      "the queue's own quota was in use or too small, and none was left to borrow",
      "the queue was at a borrowing limit",
      "a lending limit kept idle quota from the queue",
      "the queue's own quota was lent out",
      "the head of a StrictFIFO queue was in the way",
      "an admission check was not yet done",
      "the work was admitted, but its pods fitted no node"};
  return fmt::format(fmt::runtime(phrases.at(static_cast<std::size_t>(reason))), view.words.job);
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

std::string label_of(const View& view, WaitReason reason) {
  constexpr std::array<std::string_view, wait_reason_count> labels{
      "not yet eligible", "limit",         "outage",         "no room",    "behind other {}s", "unknown", "own quota",
      "borrowing limit",  "lending limit", "quota lent out", "StrictFIFO", "admission check",  "no node"};
  return view.format == Format::csv
             ? std::string(to_text(reason))
             : fmt::format(fmt::runtime(labels.at(static_cast<std::size_t>(reason))), view.words.job);
}

std::string why_text(const View& view, const Waits::Why& why) {
  return fmt::format("{}{}{}", phrase_of(view, why.reason), why.detail.empty() ? "" : ": ", detail_text(view, why));
}

std::vector<std::string> remedy_texts(const Explanation& explanation) {
  std::vector<std::string> texts;
  for (const Remedy& remedy : explanation.remedies) {
    const std::string lead =
        fmt::format("{} could have started {} sooner", explanation.job ? "It" : "Job " + quote(remedy.job),
                    format_duration(remedy.sooner));
    texts.push_back(remedy.time_limit ? fmt::format("{} with a time limit of {}. It asked for {}, and ran for {}.",
                                                    lead, format_duration(*remedy.time_limit),
                                                    format_duration(remedy.asked), format_duration(remedy.ran))
                                      : fmt::format("{} in partition {}, under that partition's rules and prices.",
                                                    lead, quote(remedy.partition.text())));
  }
  return texts;
}

std::vector<std::string> reason_texts(const View& view, const Explanation& explanation) {
  constexpr std::size_t most_shortages = 3;
  const Waits& waits = explanation.waits.value();
  std::vector<std::pair<Duration, std::string>> parts;
  for (auto [reason, length] : waits.wait.ranked()) {
    if (reason != WaitReason::resources) {
      parts.emplace_back(length, phrase_of(view, reason) + details_text(view, waits, reason));
      continue;
    }
    for (std::size_t index = 0; index < std::min(waits.shortages.size(), most_shortages); ++index) {
      parts.emplace_back(waits.shortages[index].length, shortage_text(view, waits.shortages[index], explanation));
      length -= waits.shortages[index].length;
    }
    parts.emplace_back(length, "there was no room elsewhere");
  }
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.first; });
  std::vector<std::string> texts;
  for (const auto& [length, phrase] : parts) {
    if (length * 200 >= waits.wait.total()) {
      texts.push_back(fmt::format("{} {}.", lead_for(length, waits.wait.total()), phrase));
    }
  }
  return texts;
}

void write_reason_table(const View& view, const Explanation& explanation) {
  const WaitByReason& wait = explanation.waits->wait;
  Table table(view, explanation.ledger);
  table.text_column("reason").number_column(view.format == Format::csv ? "wait_s" : "wait").number_column("part");
  for (const auto& [reason, length] : wait.ranked()) {
    const double part = part_of(length, wait.total());
    table << label_of(view, reason) << duration_cell(length)
          << Cell{format_percent(part), fmt::format("{:.6f}", part), Tone::plain, {{"bad", 0, part}}};
  }
  table.finish();
}

void write_span_table(const View& view, const Waits& waits) {
  Table table(view, {});
  table.text_column("from").number_column("for").text_column("reason").text_column("detail");
  for (const auto& [period, why] : waits.spans) {
    table << time_cell(view, period.from) << duration_cell(period.length()) << label_of(view, why.reason)
          << detail_text(view, why);
  }
  table.finish();
}

void write_holder_table(const View& view, const Explanation& explanation) {
  const Waits& waits = explanation.waits.value();
  const auto main = std::ranges::find_if(waits.shortages, [](const auto& each) { return each.resource != Kind(); });
  const Kind resource = main == waits.shortages.end() ? Kind::cpus() : main->resource;
  Table table(view, {});
  table.text_column(fmt::format("largest holders, by {}", word_for(view, explanation.by)))
      .number_column(hours_unit(resource));
  table.text_column(fmt::format("its largest {}", view.words.job)).text_column("of user");
  for (const Waits::Holder& holder : waits.held_by) {
    const Finding::HeldJob job = holder.jobs.empty() ? Finding::HeldJob() : holder.jobs.front();
    if (holder.used[resource].count > 0) {
      table << explained_cell(view, to_text(explanation.by), holder.tenant.text(), waits.period)
            << hours_cell(resource, holder.used) << explained_cell(view, "job", job.job.text())
            << explained_cell(view, "user", job.user.text(), waits.period);
    }
  }
  table.finish();
}

void write_longest_table(const View& view, const Waits& waits) {
  Table table(view, {});
  table.text_column("longest waits").text_column("user").text_column("submitted");
  table.number_column("wait").text_column("mostly");
  for (const auto& [id, user, submit, wait, role] : waits.longest) {
    table << explained_cell(view, "job", id.text()) << explained_cell(view, "user", user.text(), waits.period)
          << time_cell(view, submit) << duration_cell(wait.total()) << label_of(view, wait.ranked().front().first);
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
    table << explained_cell(view, "job", each.job.text()) << time_cell(view, each.time) << each.reason.text()
          << explained_cell(view, "job", each.by.text()) << hours_cell(resource, each.lost);
  }
  table.finish();
}

void write_wait_series(JsonResult& result, const View& view, const Waits& waits) {
  JsonWriter& json = result.key("series").begin_object().key("times").begin_array();
  std::ranges::for_each(waits.times, [&](Instant time) { json.text(view.zone.rfc3339(time)); });
  json.end_array().key("wait").begin_array();
  std::ranges::for_each(waits.steps, [&](const WaitByReason& step) { write_by_reason(json, step); });
  json.end_array().key("labels").begin_object();
  std::ranges::for_each(waits.wait.ranked(),
                        [&](const auto& each) { json.key(to_text(each.first)).text(label_of(view, each.first)); });
  json.end_object().end_object();
}

void write_waits(JsonResult& result, const View& view, const Explanation& explanation) {
  const Waits& waits = explanation.waits.value();
  JsonWriter& json = result.key("wait");
  write_by_reason(json, waits.wait);
  if (explanation.asked_at) {
    result.key("reason").text_or_null(explanation.reason ? to_text(explanation.reason->reason) : "");
    result.key("detail").text_or_null(explanation.reason ? detail_text(view, *explanation.reason) : "");
  }
  result.objects("details", waits.details, [&](JsonWriter& json, const auto& each) {
    const auto& [why, length] = each;
    json.key("reason").text(to_text(why.reason)).key("detail").text(detail_text(view, why));
    json.key("wait_s").seconds(length);
  });
  write_shortages(result, explanation);
  result.objects("remedies", explanation.remedies, [](JsonWriter& json, const Remedy& remedy) {
    json.name("job", remedy.job)
        .key("time_limit_s")
        .raw(remedy.time_limit ? format_seconds(*remedy.time_limit) : "null");
    json.key("partition").text_or_null(remedy.partition.text()).key("sooner_s").seconds(remedy.sooner);
  });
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
      json.key("detail").text_or_null(detail_text(view, why)).end_object();
    }
  } else {
    result.key("from").text(view.zone.rfc3339(waits.period.from));
    result.key("to").text(view.zone.rfc3339(waits.period.to));
    result.key("jobs").number(waits.jobs);
    result.key("longest").begin_array();
    for (const auto& [id, user, submit, wait, role] : waits.longest) {
      result.item().begin_object().name("job", id).name("user", user);
      write_by_reason(
          json.key("submit").text(view.zone.rfc3339(submit)).key("wait_s").seconds(wait.total()).key("wait"), wait);
      json.end_object();
    }
  }
  json.end_array();
}

}  // namespace fairledger::render
