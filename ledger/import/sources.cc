#include "ledger/import/input/sources.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "allocator/text.h"
#include "ledger/import/input/readers.h"

namespace fairledger {
namespace {

template <bool (*recognises)(std::string_view)>
bool without_options(std::string_view start, const ReadOptions& /*options*/) {
  return recognises(start);
}

bool looks_like_native(std::string_view start) {
  const std::string_view line = start.substr(0, start.find('\n'));
  return line.starts_with('{') &&
         (line.find("\"t\"") != std::string_view::npos || line.find("\"type\"") != std::string_view::npos) &&
         line.find("\"apiVersion\"") == std::string_view::npos;
}

constexpr std::array<Source, 8> all_sources{{
    {InputFormat::kubernetes, "kubernetes", without_options<looks_like_kubernetes>, read_kubernetes,
     "--user-from --role-from", R"({"queue": {"scheduler": "kubernetes"}})", "Kubernetes's own order"},
    {InputFormat::sacct_json, "sacct-json", without_options<looks_like_sacct_json>, read_sacct_json, "--partition"},
    {InputFormat::mesos, "mesos", without_options<looks_like_mesos>, read_mesos, "--user-from",
     R"({"offers": {"chunk": null}, "fairness": {"levels": null}})", "Mesos's defaults"},
    {InputFormat::native, "native", without_options<looks_like_native>, read_native_observed},
    {InputFormat::sacct, "sacct", looks_like_sacct, read_sacct, "--partition --header"},
    {InputFormat::slurm_site, "slurm-site", looks_like_slurm_site, read_slurm_site, "--partition --header"},
    {InputFormat::csv, "csv", looks_like_csv, read_csv, "--header --column --scale"},
    {InputFormat::swf, "swf", without_options<looks_like_swf>, read_swf},
}};

bool takes(const Source& source, std::string_view flag) {
  return std::ranges::count(split(source.flags, " "), flag) != 0;
}

void check_flags_apply(const Source& source, const ReadOptions& options) {
  const std::array<std::pair<std::string_view, bool>, 6> flags{{{"--role-from", options.role_from.has_value()},
                                                                {"--partition", !options.partition.empty()},
                                                                {"--header", !options.header.empty()},
                                                                {"--column", !options.columns.empty()},
                                                                {"--scale", !options.scales.empty()},
                                                                {"--user-from", options.user_from != "user"}}};
  for (const auto& [flag, is_given] : flags) {
    if (is_given && !takes(source, flag)) {
      std::vector<std::string_view> meant;
      for (const Source& each : all_sources) {
        if (each.name.find('-') == std::string::npos && takes(each, flag)) {
          meant.push_back(each.name);
        }
      }
      refuse("{} is for {} files, and this one is {}", flag, fmt::join(meant, " and "), source.name);
    }
  }
}

const Source& recognised(std::string_view start, const ReadOptions& options) {
  if (start.empty()) {
    refuse("the file is empty");
  }

  for (const Source& source : sources()) {
    if (source.recognises(start, options)) {
      return source;
    }
  }
  if (start.starts_with('{') || start.starts_with("[{") || start.starts_with("[\n")) {
    refuse(
        "this is JSON of a kind that fairledger does not read. It reads kubectl's, sacct's, a Mesos master's, and its "
        "own JSON Lines, each of which has \"t\" and \"type\"");
  }
  refuse(
      "this is no JSON Lines, SWF, sacct, CSV, Kubernetes or Mesos history, and no file of a Slurm site, that can be "
      "recognised. A CSV needs a header such as job,user,role,submit,start,end,cpus, or --column to map its own; a "
      "dump without a header needs --header");
}

}  // namespace

std::span<const Source> sources() { return all_sources; }

const Source& source_of(InputFormat format) { return *std::ranges::find(all_sources, format, &Source::format); }

std::string source_names() {
  std::vector<std::string_view> names(all_sources.size());
  for (const Source& source : all_sources) {
    names.at(static_cast<std::size_t>(source.format)) = source.name;
  }
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::string_view to_text(InputFormat format) { return source_of(format).name; }

InputFormat parse_input_format(std::string_view name) {
  const auto* const found = std::ranges::find(all_sources, lowercase(name), &Source::name);
  if (found == all_sources.end()) {
    refuse("{} is not {}", quote(name), source_names());
  }
  return found->format;
}

InputFormat format_of(Input& input, const ReadOptions& options) {
  const std::string_view start = trim(input.peek());
  return within(input.path(), [&] {
    const Source& source = options.format && !start.empty() ? source_of(*options.format) : recognised(start, options);
    check_flags_apply(source, options);
    return source.format;
  });
}

void read_observed(InputFormat format, Reading& reading) {
  source_of(format).read(reading);
  reading.add_counted_notes();
}

}  // namespace fairledger
