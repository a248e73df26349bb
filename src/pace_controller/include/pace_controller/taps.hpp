// Makes a quiet encoder on a still joint show that it is alive. No ROS.
#pragma once

#include "pace_controller/settings.hpp"

namespace pace_controller {

// Taps a joint whose reading stands still, harder each time. The joint cannot be seen, so a tap is a doublet (+, -, -, +)
// that leaves no speed behind, and that is too short to move the lightest joint far or fast.
class Taps {
 public:
  // `period` is the control loop's.
  double update(const JointSettings& own, const Reading& reading, double period, Drive drive) {
    if (cycle_ == 0) plan(own, period, drive);
    const int quarter = cycle_ / cycles_;
    if (++cycle_ > 4 * cycles_ + kPause / period) cycle_ = 0, ++count_;
    if (quarter >= 4) return 0;
    // A stop that took up the first quarter would leave the joint with speed.
    return own.inward(reading.position) * (quarter == 0 || quarter == 3 ? torque_ : -torque_);
  }

  // Notes which joint at rest the taps move furthest. This one's command may go to a lighter one's motor.
  void watch(const Settings& settings, const Reading* readings) {
    for (std::size_t index = 0; index < settings.count; ++index) {
      const double radian = settings.joints[index].radian();
      const bool at_rest = std::abs(readings[index].velocity) < kRest * radian;
      if (cycle_ == 0) origin_[index] = at_rest ? readings[index].position : kUnknown;
      const double moved = std::abs(readings[index].position - origin_[index]) / radian;
      if (moved > furthest_) furthest_ = moved, moved_joint_ = static_cast<int>(index);
    }
  }

  int moved_joint() const { return moved_joint_; }
  bool is_over(bool with_last) const { return count_ + !with_last >= kShares.size(); }

 private:
  static constexpr std::array kShares{0.02, 0.04, 0.08, 0.16, 0.32, 0.1};  // of the effort limit
  static constexpr double kReach = 0.02, kSpeed = 2;                  // rad and rad/s
  static constexpr double kRest = 0.1;                                // rad/s
  static constexpr double kLongestQuarter = 0.05, kPause = 0.1;       // s

  void plan(const JointSettings& own, double period, Drive drive) {
    // A drive that takes no torque is tapped through its spring: by a small offset, too briefly to stir a resonance.
    const double most = drive == Drive::effort ? kUnlimited : own.kp * own.position_margin;
    const double longest = drive == Drive::effort ? kLongestQuarter : 0.3 * std::sqrt(own.inertia / own.kp);
    if (furthest_ > kReach / 2) return;  // a harder tap would fling that joint
    // A rotor that the model lacks can make the joint many times heavier than the least, so the last tap is longer.
    const double length = count_ + 1 < kShares.size() ? 1 : drive == Drive::effort ? 1.25 : 2;
    const double size = own.radian() * own.inertia;
    const double impulse = length * kSpeed * size, moment = length * length * kReach * size;
    torque_ = std::min({kShares[count_] * own.limits.effort, most, impulse / period, moment / (period * period)});
    const double quarter = std::min({impulse / torque_, std::sqrt(moment / torque_), length * longest});
    cycles_ = static_cast<int>(std::max(quarter / period, 1.0));
  }

  std::size_t count_ = 0;
  int cycle_ = 0, cycles_ = 1;  // into this tap, and in each of its quarters
  double torque_ = 0;
  std::array<double, kMaxJoints> origin_{};  // of each joint, as this tap began
  double furthest_ = 0;
  int moved_joint_ = kNoJoint;
};

}  // namespace pace_controller
