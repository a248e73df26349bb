// The guard on an effort drive's damping. No ROS.
#pragma once

#include "pace_controller/settings.hpp"

namespace pace_controller {

// Notices damping that drives a joint, as it does when the torque's sign turns after its proof.
// A robot that sinks under its weight speeds its joints up too, but only so far, and only once.
class RunawayGuard {
 public:
  bool runs_away(double now, double period, const JointSettings& own, double velocity, double patience) {
    slowest_ = std::min(slowest_, std::abs(velocity));
    const double gained = std::abs(velocity) - slowest_;
    distance_ += period * ((gained > own.radian() ? std::abs(velocity) : 0) - distance_ / kMemory);
    if (own.damping * gained <= kMostShare * own.limits.effort) content_at_ = now;
    const double range = std::clamp((own.limits.upper - own.limits.lower) / own.radian(), kLeastRange, kTurn);
    return now - content_at_ > patience || distance_ > kMostRanges * range * own.radian();
  }

 private:
  static constexpr double kMostShare = 0.4;  // of the effort limit, in damping against the speed that was gained
  static constexpr double kMostRanges = 1.25, kLeastRange = 1.5, kTurn = 6.3;  // rad, the last two
  static constexpr double kMemory = 3;  // s

  double slowest_ = kUnlimited, distance_ = 0, content_at_ = 0;
};

}  // namespace pace_controller
