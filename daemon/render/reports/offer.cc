#include "daemon/render/reports/offer.h"

namespace fairledger::render {

void write_offer(JsonWriter& json, const View& view, CycleNumber cycle, Instant made, const Offer& offer,
                 const FrameworkId& framework) {
  json.begin_object().key("cycle").number(number(cycle)).key("time").text(view.zone.rfc3339(made));
  json.key("offer").number(number(offer.id)).name("agent", offer.agent);
  json.name("framework", framework).name("role", offer.role);
  if (!offer.user.empty()) {
    json.name("user", offer.user);
  }
  json.key("resources").amounts(offer.resources).key("chunks").number(offer.chunks);
  json.key("stage").text(to_text(offer.stage)).key("bound").text(to_text(offer.bound));
  json.key("share_before").raw(share_text(offer.share_before));
  if (!offer.jobs.empty()) {
    json.key("jobs").begin_array();
    for (const auto& [job, count, partition] : offer.jobs) {
      json.begin_object().name("job", job).key("count").number(count);
      (partition.empty() ? json : json.name("partition", partition)).end_object();
    }
    json.end_array();
  }
  json.end_object();
}

void show_open_offers(const View& view, const LedgerHead& ledger, const std::vector<AllocatorState::OpenOffer>& offers,
                      const std::vector<Preemption>& preempted, const FrameworkId& framework) {
  JsonResult result(view, ledger, {});
  JsonWriter& json = result.key("offers").begin_array();
  for (const AllocatorState::OpenOffer& open : offers) {
    write_offer(result.item(), view, open.cycle, open.made, open.offer, framework);
  }
  json.end_array();
  if (!preempted.empty()) {
    result.objects("preempted", preempted, [&](JsonWriter& json, const Preemption& each) {
      json.name("job", each.job).key("resubmit_at");
      json.text_or_null(each.resubmit_at ? view.zone.rfc3339(*each.resubmit_at) : "");
    });
  }
  result.finish();
}

}  // namespace fairledger::render
