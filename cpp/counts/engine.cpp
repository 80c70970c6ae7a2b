#include "counts/engine.hpp"

#include <map>

#include "counts/kernel.hpp"

namespace sandwich {
namespace {

struct Compiled {
  Kernel* kernel;
  Sampler* sampler;
};

std::map<int, Compiled, std::greater<>> supported_kernels() {
  std::map<int, Compiled, std::greater<>> kernels{{1, {kernel_1_wide, sampler_1_wide}}};
#ifdef SANDWICH_NEON_KERNEL
  kernels[2] = {kernel_2_wide, sampler_2_wide};
#endif
#ifdef SANDWICH_X86_KERNELS
  if (__builtin_cpu_supports("sse4.2")) kernels[2] = {kernel_2_wide, sampler_2_wide};
  if (__builtin_cpu_supports("avx2")) kernels[4] = {kernel_4_wide, sampler_4_wide};
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
    kernels[8] = {kernel_8_wide, sampler_8_wide};
  }
#endif
  return kernels;
}

}  // namespace

std::vector<int> supported_lanes() {
  std::vector<int> lanes;
  for (const auto& kernel : supported_kernels()) lanes.push_back(kernel.first);
  return lanes;
}

void simulate_counts(const Batch& batch, const Flows& flows, const Workers& workers, int lanes) {
  Kernel* const kernel = supported_kernels().at(lanes).kernel;
  share_runs(batch.runs, kBlockRuns, workers, [&](auto first, auto last, const auto& stopped) {
    kernel(batch, flows, first, static_cast<int>(last - first), stopped);
  });
}

void draw_sample(const Sample& sample, int lanes) { supported_kernels().at(lanes).sampler(sample); }

}  // namespace sandwich
