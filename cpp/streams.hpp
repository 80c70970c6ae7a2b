// Random streams addressed by position: SplitMix64 (Steele, Lea and Flood, 2014).
#pragma once

#include <cstdint>

namespace sandwich {

// A stream's next position is its last plus this step.
constexpr std::uint64_t kStreamStep = 0x9e3779b97f4a7c15;

// The random bits at a position. `Word` is a 64-bit integer, or a vector of them.
template <typename Word>
static inline Word random_bits(Word position) {
  position = (position ^ (position >> 30)) * 0xbf58476d1ce4e5b9;
  position = (position ^ (position >> 27)) * 0x94d049bb133111eb;
  return position ^ (position >> 31);
}

// Where the stream of a run starts.
static inline std::uint64_t run_stream(std::uint64_t seed, std::int64_t run) {
  return random_bits(random_bits(seed) + kStreamStep * static_cast<std::uint64_t>(run + 1));
}

}  // namespace sandwich
