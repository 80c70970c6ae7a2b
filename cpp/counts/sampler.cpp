#include <memory>

#include "counts/kernel.hpp"
#include "counts/variates.hpp"

namespace sandwich {
namespace {

// The next `size` values, of which the lanes take what they can. Spare lanes hold `spare`.
template <typename Loaded, typename T>
Loaded load_up_to(const T* values, std::int64_t size, T spare) {
  if (size >= kLanes) return load_lanes<Loaded>(values);
  T padded[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) padded[lane] = lane < size ? values[lane] : spare;
  return load_lanes<Loaded>(padded);
}

class Row {
 public:
  Row(const Sample& sample, std::int64_t row)
      : sample_(sample), first_(row * sample.streams), skip_(kStreamStep * kPositionsADraw * row) {}

  template <typename Function>
  void fill(Function variate) const {
    for (std::int64_t at = 0; at < sample_.streams; at += kLanes) {
      const Real drawn = variate(at);
      double* const to = sample_.drawn + first_ + at;
      if (at + kLanes <= sample_.streams) {
        store(to, drawn);
      } else {
        std::memcpy(to, &drawn, sizeof(double) * (sample_.streams - at));
      }
    }
  }

  void fill_binomial(BinomialDraws<kBlockRuns>& draws) const {
    for (std::int64_t start = 0; start < sample_.streams; start += kBlockRuns) {
      const std::int64_t left = sample_.streams - start;
      const int size = left < kBlockRuns ? static_cast<int>(left) : kBlockRuns;
      for (int slot = 0; slot < size; slot += kLanes) {
        const std::int64_t at = start + slot;
        draws.request(slot, read(sample_.size, at), read(sample_.chance, at), position(at));
      }
      draws.draw();
      std::memcpy(sample_.drawn + first_ + start, draws.results(0), sizeof(double) * size);
    }
  }

  Word position(std::int64_t at) const {
    return load_up_to<Word>(sample_.starts + at, sample_.streams - at, std::uint64_t{}) + skip_;
  }

  Real read(const Rows& values, std::int64_t at) const {
    const double* row = values.data + (values.is_shared ? 0 : first_);
    return load_up_to<Real>(row + at, sample_.streams - at, 1.0);
  }

 private:
  const Sample& sample_;
  const std::int64_t first_;
  const std::uint64_t skip_;
};

}  // namespace

SANDWICH_INLINE_CALLS void SANDWICH_SAMPLER(const Sample& sample) {
  const auto draws = std::make_unique<BinomialDraws<kBlockRuns>>();
  for (std::int64_t number = 0; number < sample.rows; ++number) {
    const Row row(sample, number);
    switch (sample.family) {
      case Family::uniform:
        row.fill([&](auto at) { return uniform(row.position(at)); });
        break;
      case Family::normal:
        row.fill([&](auto at) { return normal(row.position(at)); });
        break;
      case Family::gamma:
        row.fill([&](auto at) { return gamma(row.read(sample.size, at), row.position(at)); });
        break;
      case Family::binomial:
        row.fill_binomial(*draws);
    }
  }
}

}  // namespace sandwich
