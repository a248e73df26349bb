// The two proofs that come before any stiffness: that readings are live, and that a torque has the sign that it is
// given. Each nudges a joint with a torque that it returns from `update`. No ROS.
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

  bool has_begun() const { return count_ > 0 || cycle_ > 0; }
  bool is_over() const { return count_ == kShares.size(); }

 private:
  static constexpr std::array kShares{0.02, 0.04, 0.08, 0.16, 0.32};  // of the effort limit
  static constexpr double kReach = 0.02, kSpeed = 2;                  // rad and rad/s
  static constexpr double kLongestQuarter = 0.05, kPause = 0.1;       // s

  void plan(const JointSettings& own, double period, Drive drive) {
    // A drive that takes no torque is tapped through its spring: by a small offset, too briefly to stir a resonance.
    const double most = drive == Drive::effort ? kUnlimited : own.kp * own.position_margin;
    const double longest = drive == Drive::effort ? kLongestQuarter : 0.3 * std::sqrt(own.inertia / own.kp);
    const double impulse = kSpeed * own.radian() * own.inertia, moment = kReach * own.radian() * own.inertia;
    torque_ = std::min({kShares[count_] * own.limits.effort, most, impulse / period, moment / (period * period)});
    const double quarter = std::min({impulse / torque_, std::sqrt(moment / torque_), longest});
    cycles_ = static_cast<int>(std::max(quarter / period, 1.0));
  }

  std::size_t count_ = 0;
  int cycle_ = 0, cycles_ = 1;  // into this tap, and in each of its quarters
  double torque_ = 0;
};

// Pushes a joint with a torque that grows until the joint just moves, one way and then the other. It takes a lead of
// two votes to decide. Each push starts from rest, since a limb that swings by itself could vote either way.
class SignProof {
 public:
  enum class Verdict { open, right, reversed, stuck };

  SignProof() = default;
  SignProof(double now, const JointSettings& own, const Reading& reading)
      : way_(own.inward(reading.position)), since_(now), began_(now), origin_(reading.position) {}

  double update(double now, const JointSettings& own, const Reading& reading) {
    return pushing_ ? push(now, own, reading) : settle(now, own, reading);
  }

  Verdict verdict() const { return verdict_; }

 private:
  static constexpr double kMove = 0.02, kStill = 0.008;  // rad
  // Shares of the effort limit. The last is only for a joint that is blocked both ways, as under a robot that lies down.
  static constexpr double kFirstShare = 0.01, kUsualShare = 0.1, kMostShare = 0.5;
  static constexpr double kDoubling = 0.05, kLongestSettling = 4;  // s
  // s of stillness. A swing is still at its ends, so it takes longer where no earlier push has shown the right sign.
  static constexpr double kStillIfRight = 0.06, kStillAtFirst = 0.2, kStillIfReversed = 0.35;
  // A heavy joint that is under way when the torque reaches its ceiling gets six doublings' time more.
  static constexpr double kSlow = 0.03, kOvertime = 64;  // rad/s, the first
  static constexpr int kLead = 2, kMostPushes = 12;

  double push(double now, const JointSettings& own, const Reading& reading) {
    const double first = ceiling_ == kMostShare ? kUsualShare / 2 : kFirstShare;
    const double share = first * std::exp2((now - began_) / kDoubling), moved = reading.position - origin_;
    if (std::abs(moved) > kMove * own.radian()) {
      vote_ = moved * way_ > 0 ? 1 : -1, blocked_ = 0;
    } else if (share > ceiling_ * (std::abs(reading.velocity) > kSlow * own.radian() ? kOvertime : 1)) {
      vote_ = 0;
      if (++blocked_ == 2 && ceiling_ < kMostShare) ceiling_ = kMostShare, blocked_ = 0;
    } else {
      return way_ * std::min(share, ceiling_) * own.limits.effort;
    }
    lead_ += vote_, way_ = -way_, ++pushes_;
    fastest_ = 2 * std::abs(reading.velocity) + 0.5 * own.radian();
    pushing_ = false, since_ = began_ = now, origin_ = reading.position;
    return 0;
  }

  // Brakes the joint by the sign that the last push showed, unless that speeds it up.
  double settle(double now, const JointSettings& own, const Reading& reading) {
    if (std::abs(reading.position - origin_) > kStill * own.radian()) since_ = now, origin_ = reading.position;
    if (std::abs(reading.velocity) > fastest_) vote_ = 0;
    const bool still = now - since_ >= (lead_ > 0 ? kStillIfRight : lead_ < 0 ? kStillIfReversed : kStillAtFirst);
    if (!still && now - began_ < kLongestSettling) return -vote_ * own.damping * reading.velocity;
    if (std::abs(lead_) == kLead) {
      verdict_ = lead_ > 0 ? Verdict::right : Verdict::reversed;
    } else if (!still || blocked_ == 2 || pushes_ == kMostPushes) {
      verdict_ = Verdict::stuck;
    }
    pushing_ = true, began_ = now, origin_ = reading.position;
    return 0;
  }

  Verdict verdict_ = Verdict::open;
  bool pushing_ = false;
  int way_ = 1, vote_ = 0, lead_ = 0, pushes_ = 0, blocked_ = 0;
  double since_ = 0, began_ = 0;  // when the joint last moved, and when this push or this settling began
  double origin_ = 0, fastest_ = 0, ceiling_ = kUsualShare;
};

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
