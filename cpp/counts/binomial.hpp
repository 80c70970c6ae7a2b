// Exact binomial draws, many at a time, each with its own parameters and stream.
//
// Small means are drawn by inversion, and the others by BTRS (Hörmann, "The generation of binomial
// random variates", 1993). In both the result rises with the stream's first uniform, so draws with
// one stream and similar parameters are close.
#pragma once

#include "counts/elementary.hpp"

namespace sandwich {
namespace {

// A draw's first attempt reads this many positions of its stream.
constexpr int kPositionsADraw = 2;
// A rejected draw jumps this far, to an unrelated part of its stream.
constexpr std::uint64_t kRetryJump = 0xd1b54a32d192ed03;

// Uniform on (0, 1), in 52 bits.
inline Real uniform(Word position) {
  const Word bits = by_register([&](int i) { return bits_at(part(position, i)); });
  const Real one_to_two = as_real(bits >> 12 | as_word(all_lanes(1)));
  return one_to_two - (1 - 0x1p-53);
}

template <int kCapacity>
class BinomialDraws {
 public:
  // Asks for Binomial(trials, chance) in slots from `slot` on, one a lane.
  void request(int slot, Real trials, Real chance, Word stream) {
    static constexpr std::uint64_t kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    store(results_ + kFirstSlot + slot, select(chance < 1, Real{}, trials));
    const Real mean = trials * rarer(chance);
    const LaneSet random = positive(mean), small = less(mean, all_lanes(kLeastRejectionMean));
    if (kLanes == 1 && !random) return;
    const Draw draw{trials, chance, stream, load_lanes<Word>(kLaneNumbers) + (kFirstSlot + slot)};
    to_invert_.push(draw, random & small);
    to_propose_.push(draw, random & ~small);
  }

  // Makes every requested draw.
  void draw() {
    to_invert_.drain([this](const Draw& draw) { invert(draw); });
    while (!to_propose_.empty()) {
      to_propose_.drain([this](const Draw& draw) { propose(draw); });
      to_judge_.drain([this](const Proposal& proposal) { judge(proposal); });
    }
  }

  const double* results(int slot) const { return results_ + kFirstSlot + slot; }
  double* results(int slot) { return results_ + kFirstSlot + slot; }

 private:
  static constexpr double kLeastRejectionMean = 10;
  // The spare lanes of a queue have no trials, and write to results_[0].
  static constexpr int kFirstSlot = kLanes;

  struct Draw {
    Real trials, chance;
    Word stream, slot;
  };
  // Stands if `height` is at most the probability of k relative to the mode's.
  struct Proposal {
    Draw draw;
    Real k, height;
  };

  // Both methods count the rarer outcome, k, whose chance is p.
  static Real rarer(Real chance) { return smaller(chance, 1 - chance); }

  static Real first_uniform(const Draw& draw) {
    const Real u = uniform(draw.stream);
    return select(draw.chance > 0.5, 1 - u, u);
  }

  void record(const Draw& draw, Real k) {
    double successes[kLanes];
    std::uint64_t slots[kLanes];
    store(successes, select(draw.chance > 0.5, draw.trials - k, k));
    store(slots, draw.slot);
    for (int lane = 0; lane < kLanes; ++lane) results_[slots[lane]] = successes[lane];
  }

  void invert(const Draw& draw) {
    const Real n = draw.trials, p = rarer(draw.chance), odds = p / (1 - p);
    Real mass = exponential(n * log_complement(p));
    // Rounding can leave the masses' sum just short of 1, so the search is bounded. With a mean
    // under 10, less than 1e-25 lies beyond the bound.
    constexpr int kBound = 64;
    Real beyond = first_uniform(draw) - mass, k{};
    for (double next = 1; next < kBound && positive(beyond); ++next) {
      k = select(beyond > 0, all_lanes(next), k);
      mass *= odds * (n - (next - 1)) * (1 / next);
      beyond -= mass;
    }
    record(draw, smaller(k, n));
  }

  // The constants and the names a, b, u and v are the paper's.
  void propose(const Draw& draw) {
    const Real n = draw.trials, p = rarer(draw.chance);
    const Real deviation = square_root(n * p * (1 - p));
    const Real b = 1.15 + 2.53 * deviation, a = -0.0873 + 0.0248 * b + 0.01 * p;
    const Real u = first_uniform(draw) - 0.5, v = uniform(draw.stream + kStreamStep);
    const Real margin = 0.5 - absolute(u), per_margin = 1 / margin;
    const Real k = round_down((2 * a * per_margin + b) * u + (n * p + 0.5));
    record(draw, k);

    const LaneSet certain = less(all_lanes(0.07), margin) & less(v * b, 0.92 * b - 4.2);
    if (kLanes == 1 && certain) return;
    const Real height = v * (2.83 * b + 5.1) * deviation / (b * (a * per_margin * per_margin + b));
    to_judge_.push({draw, k, height}, positive(n) & ~certain);
  }

  void judge(const Proposal& proposal) {
    const Real n = proposal.draw.trials, p = rarer(proposal.draw.chance);
    const LaneSet outside = less(proposal.k, Real{}) | less(n, proposal.k);
    const Real k = smaller(absolute(proposal.k), n), mode = round_down((n + 1) * p);
    const Real log_relative_mass = (mode + 0.5) * log_ratio(mode + 1, k + 1) +
                                   (n - mode + 0.5) * log_ratio(n - mode + 1, n - k + 1) +
                                   (k - mode) * log_ratio(p * (n - k + 1), (1 - p) * (k + 1)) +
                                   (stirling_remainder(mode) + stirling_remainder(n - mode)) -
                                   (stirling_remainder(k) + stirling_remainder(n - k));
    const LaneSet too_high = less(log_relative_mass, log_ratio(proposal.height, all_lanes(1)));

    Draw retry = proposal.draw;
    retry.stream += kRetryJump;
    to_propose_.push(retry, positive(n) & (outside | too_high));
  }

  LaneQueue<Draw, kCapacity> to_invert_, to_propose_;
  LaneQueue<Proposal, kCapacity> to_judge_;
  alignas(Real) double results_[kFirstSlot + kCapacity];
};

}  // namespace
}  // namespace sandwich
