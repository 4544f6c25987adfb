#include "ledger/import/folder.h"

#include "ledger/import/slurm/collection.h"
#include "ledger/import/slurm/conf.h"

namespace fairledger {

void for_each_file_in(const std::filesystem::path& folder, const ReadOptions& options, const Progress& progress,
                      const std::function<void(Input&, const ReadOptions&)>& visit) {
  std::set<std::filesystem::path> paths;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    if (!entry.is_directory() && !entry.path().filename().native().starts_with('.')) {
      paths.insert(entry.path());
    }
  }
  if (paths.empty()) {
    refuse("{}: the folder has no files; its subfolders are not read", folder.native());
  }
  ReadOptions of_files = options;
  for (const std::filesystem::path& path : std::set(paths)) {
    Input input(path);
    if (slurm::Collection::is_note(input.peek())) {
      of_files.zone = Zone();
      of_files.is_of_collection = true;
    }
    for (const std::string& name : slurm::files_included_by(input)) {
      paths.erase(folder / name);
    }
  }
  std::multimap<bool, std::filesystem::path> site_first;
  for (const std::filesystem::path& path : paths) {
    Input input(path);
    const auto kind =
        of_files.is_of_collection ? slurm::Collection::kind_of_file(path.filename().native()) : std::nullopt;
    site_first.emplace(kind ? kind == SetAside::Kind::job : format_of(input, of_files) != InputFormat::slurm_site,
                       path);
  }
  double done = 0;
  for (const auto& [has_jobs, path] : site_first) {
    const auto of_all = [&](double part) { progress((done + part) / static_cast<double>(site_first.size())); };
    Input input(path, progress ? Progress(of_all) : Progress());
    visit(input, of_files);
    ++done;
  }
}

Site read_site(const std::filesystem::path& path) {
  Findings findings;
  const auto read = [&](Input& input, ReadOptions options) {
    options.is_for_queues = true;
    if (const InputFormat format = format_of(input, options);
        format == InputFormat::slurm_site || format == InputFormat::kubernetes) {
      Reading reading(input, options, findings, [](const ObservedJob& /*job*/) {});
      read_observed(format, reading);
    }
  };
  if (std::filesystem::is_directory(path)) {
    for_each_file_in(path, {}, {}, read);
  } else {
    Input input(path);
    read(input, {});
  }
  Site& site = findings.site;
  if (const bool is_slurms = site.parts.any() || site.accounts; is_slurms != site.kueue.empty()) {
    refuse("{} has {} settings, partitions, nodes, QOS or accounts of Slurm's, and {} queues of Kueue's",
           quote(path.native()), is_slurms ? "both" : "no", is_slurms ? "also" : "no");
  }
  if (site.accounts && !site.accounts->of_other_clusters.empty()) {
    site.accounts = Accounts(site.accounts->of_cluster(findings.cluster));
  }
  return std::move(site);
}

}  // namespace fairledger
