// Simulates a block of runs on counts. Both functions are compiled for each number of lanes.
#pragma once

#include <atomic>

#include "batch.hpp"

namespace sandwich {

// Enough runs to fill the queues of rare cases, and few enough to stay in cache.
constexpr int kBlockRuns = 256;

constexpr int kMostLanes = 8;
static_assert(kMostGroups * kMostLanes <= kBlockRuns);

// The epidemics in a block, where each group takes whole registers.
constexpr int block_epidemics(int groups) { return kBlockRuns / groups / kMostLanes * kMostLanes; }

// Simulates some `epidemics`, at most a block, from the `first` on.
using Kernel = void(const Batch& batch, const Flows& flows, std::int64_t first, int epidemics,
                    const std::atomic<bool>& stopped);

using Sampler = void(const Sample& sample);

Kernel kernel_1_wide, kernel_2_wide, kernel_4_wide, kernel_8_wide;
Sampler sampler_1_wide, sampler_2_wide, sampler_4_wide, sampler_8_wide;

}  // namespace sandwich
