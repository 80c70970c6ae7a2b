// epiworld, set up to follow its own law exactly.
#pragma once

// epiworld includes these inside its namespace, unless they have been seen before.
#include <array>
#include <limits>
#include <map>
#include <numeric>

// In float, the roulette's product over contacts underflows at ordinary contact rates.
#define epiworld_double double
#include <epiworld/epiworld.hpp>

namespace sandwich {

// The binomial number of a susceptible's infectious contacts, drawn by inversion of a table.
class ContactTable {
 public:
  void set(int infectious, double meeting) {
    // epiworld's roulette has room for this many. Contact rates that could need more are refused.
    constexpr int kMostContacts = 1024;
    const int most = std::min(infectious, kMostContacts);
    const int mode = std::min(static_cast<int>(infectious * meeting), most);
    const auto rise = [&](int k) { return (infectious - k) * meeting / ((k + 1) * (1 - meeting)); };
    cumulative_.assign(most + 1, 1);
    for (int k = mode; k < most; ++k) cumulative_[k + 1] = cumulative_[k] * rise(k);
    for (int k = mode - 1; k >= 0; --k) cumulative_[k] = cumulative_[k + 1] / rise(k);
    std::partial_sum(cumulative_.begin(), cumulative_.end(), cumulative_.begin());
    const double total = cumulative_.back();
    for (double& share : cumulative_) share /= total;
  }

  // `uniform` is below 1, the table's last value.
  int draw(double uniform) const {
    int k = 0;
    while (uniform >= cumulative_[k]) ++k;
    return k;
  }

 private:
  std::vector<double> cumulative_;
};

// A thread runs one model at a time.
inline thread_local ContactTable contact_table;
// Today's tables of a mixing model, by the number of infectious and the chance of meeting one.
inline thread_local std::map<std::pair<int, double>, ContactTable> group_tables;

}  // namespace sandwich

// epiworld would draw contacts from a Poisson approximation, or else from the standard library,
// whose stream differs between platforms and whose lgamma writes a global that threads share.
template <>
inline void epiworld::Model<>::set_rand_binom(int n, double p) {
  sandwich::contact_table.set(n, p);
}

template <>
inline int epiworld::Model<>::rbinom() {
  return sandwich::contact_table.draw(runif());
}

template <>
inline int epiworld::Model<>::rbinom(int n, double p) {
  if (n == 0 || p == 0) return 0;
  const auto [entry, is_new] = sandwich::group_tables.try_emplace({n, p});
  if (is_new) entry->second.set(n, std::min(p, 1.0));
  return entry->second.draw(runif());
}
