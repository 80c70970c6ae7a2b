#include "counts/engine.hpp"

#include <map>

#include "counts/kernel.hpp"

#ifdef _WIN32
// clang-cl does not link the library behind __builtin_cpu_supports.
#include <windows.h>
#define HAS_SSE4 IsProcessorFeaturePresent(PF_SSE4_2_INSTRUCTIONS_AVAILABLE)
#define HAS_AVX2 IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
#define HAS_AVX512 IsProcessorFeaturePresent(PF_AVX512F_INSTRUCTIONS_AVAILABLE)
#else
#define HAS_SSE4 __builtin_cpu_supports("sse4.2")
#define HAS_AVX2 __builtin_cpu_supports("avx2")
#define HAS_AVX512 (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
#endif

namespace sandwich {
namespace {

// So few days of runs take milliseconds. A forecast has thousands of such batches, a week each.
constexpr std::int64_t kBriefRunDays = 1 << 20;

struct Compiled {
  Kernel* kernel;
  Sampler* sampler;
};

std::map<int, Compiled, std::greater<>> supported_kernels() {
  std::map<int, Compiled, std::greater<>> kernels{{1, {kernel_1_wide, sampler_1_wide}}};
#if defined(SANDWICH_NEON_KERNEL)
  kernels[2] = {kernel_2_wide, sampler_2_wide};
#elif defined(SANDWICH_X86_KERNELS)
  if (HAS_SSE4) kernels[2] = {kernel_2_wide, sampler_2_wide};
  if (HAS_AVX2) kernels[4] = {kernel_4_wide, sampler_4_wide};
  if (HAS_AVX512) kernels[8] = {kernel_8_wide, sampler_8_wide};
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
  const int block = block_epidemics(batch.mixing.groups);
  const Task task = [&](auto first, auto last, const auto& stopped) {
    kernel(batch, flows, first, static_cast<int>(last - first), stopped);
  };
  const bool is_brief = workers.threads == 1 && batch.runs <= kBriefRunDays / batch.days;
  (is_brief ? run_here : share_runs)(batch.epidemics(), block, workers, task);
}

void draw_sample(const Sample& sample, int lanes) { supported_kernels().at(lanes).sampler(sample); }

}  // namespace sandwich
