// A joint's speed from its positions, for a drive that reports none, or none that can be trusted. No ROS.
#pragma once

#include "pace_controller/settings.hpp"

namespace pace_controller {

// A difference over a window, and not a filter: a filter's fading tail would make a dead link look alive.
class PositionSlope {
 public:
  // `period` is the loop's usual one. Readings that come in a burst after a stall were still measured that far apart.
  double update(double now, double position, double period) {
    newest_ = (newest_ + 1) % kSize, count_ = std::min(count_ + 1, kSize);
    history_[newest_] = {now, position};
    std::size_t back = 0;
    const auto earlier = [&] { return history_[(newest_ + kSize - back) % kSize]; };
    const auto elapsed = [&] { return std::max(now - earlier().time, back * period); };
    while (back + 1 < count_ && elapsed() < kWindow) ++back;
    return elapsed() > 0 ? (position - earlier().position) / elapsed() : 0;
  }

  void forget() { count_ = 0; }

 private:
  static constexpr double kWindow = 0.015;  // s: one count of a 12-bit encoder is then 0.1 rad/s
  static constexpr std::size_t kSize = 32;

  struct Entry {
    double time = 0, position = 0;
  };
  std::array<Entry, kSize> history_{};
  std::size_t newest_ = 0, count_ = 0;
};

}  // namespace pace_controller
