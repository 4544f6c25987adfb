#pragma once

#include "daemon/render/html/page.h"
#include "replay/sweep.h"

// The rows of a sweep, for `sweep` and `tune` alike.
namespace fairledger::render {

void write_sweep_table(const View& view, const SweepReport& report);
void write_sweep_legend(const View& view);

// As an object.
void write_settings(JsonWriter& json, const std::vector<std::string>& keys, const std::vector<std::string>& values);
void write_sweep_rows(JsonResult& result, std::string_view key, const SweepReport& report);
html::Page sweep_page(const View& view, const SweepReport& report);

}  // namespace fairledger::render
