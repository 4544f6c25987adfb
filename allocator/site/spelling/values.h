#pragma once

#include <string>
#include <vector>

#include "allocator/resources.h"
#include "allocator/time.h"

namespace fairledger::slurm {

// Values as Slurm spells them. Each parser refuses what it cannot read.

// Whether the text says "no value": empty, UNLIMITED, INFINITE, N/A, (null), -1 and the like.
bool is_unset(std::string_view text);

// "30" minutes, "30:00", "12:00:00", "14-0", "1-12:30" or "1-12:30:00".
Duration parse_time(std::string_view text);
// "1-12:30:00"
std::string time_text(Duration time);

// "gres/gpu:a100" is "gpus/a100", "cpu" is "cpus" and "node" is "nodes". Other colons become slashes.
Kind kind_of_tres(std::string_view name);
// Memory is in MiB. In any other amount K, M and G are powers of 1024.
Amount parse_tres_amount(const Kind& kind, std::string_view text);
// "cpu=4,mem=16G,gres/gpu=2", zeros included. An amount of -1 is left out.
Ceiling parse_tres_limits(std::string_view text);
std::string tres_text(const Ceiling& limits);

// "gpu:a100:4(S:0-1),shard:16", as nodes and old dumps list them. Typed GPUs count in `gpus` too.
Resources parse_gres(std::string_view text);

// "c[01-03,07],login" as its names, in that order.
std::vector<std::string> expand_hosts(std::string_view list);
// The shortest usual form of these names, sorted.
std::string compress_hosts(const std::vector<std::string>& names);

}  // namespace fairledger::slurm
