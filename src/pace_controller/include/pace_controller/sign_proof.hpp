// Proves, on an effort drive, that a torque moves the joint that it is meant for, that way, and that the joint's position
// and speed both say so. No ROS.
#pragma once

#include "pace_controller/speed_check.hpp"

namespace pace_controller {

using SpeedChecks = std::array<SpeedCheck, kMaxJoints>;

// Pushes a joint with a torque that grows until any joint just moves, one way and then the other. It takes several
// pushes that agree to decide. Each starts from rest, since a limb that swings by itself could vote either way.
class SignProof {
 public:
  enum class Verdict { open, right, reversed, stuck, other_moves, position_stands, speed_disagrees };

  // What the proof sees in one cycle.
  struct Robot {
    const Settings& settings;
    const Reading* readings;
    const SpeedChecks& speeds;
  };

  SignProof() = default;
  SignProof(double now, const Robot& robot, std::size_t joint)
      : pushed_(joint), mover_(joint), way_(robot.settings.joints[joint].inward(robot.readings[joint].position)) {
    since_ = began_ = now;
    mark(robot, resting_), mark(robot, origin_);
  }

  // Returns the torque for the joint that it is about.
  double update(double now, const Robot& robot) { return pushing_ ? push(now, robot) : settle(now, robot); }

  Verdict verdict() const { return verdict_; }
  // The joint that moved in the last push, and how far by each of its sensors.
  std::size_t mover() const { return mover_; }
  const Travel& travel() const { return peak_; }

 private:
  using Marks = std::array<Odometers, kMaxJoints>;

  // rad: of the pushed joint, and of any joint by either sensor, at which a push ends; and of a joint at rest.
  static constexpr double kMove = 0.02, kFurthest = 0.04, kStill = 0.008;
  static constexpr double kMostNoise = 0.012;  // rad of a speed's integral; more would hide the very motion that it is to show
  // Shares of the effort limit. The last is only for a joint that is blocked both ways, as under a robot that lies down.
  static constexpr double kFirstShare = 0.01, kUsualShare = 0.1, kMostShare = 0.5;
  static constexpr double kDoubling = 0.05, kLongestSettling = 10;  // s
  static constexpr double kCatchingUp = 0.15;                       // s after a push, in which a filtered speed does so
  // s of stillness. A swing is still at its ends, so it takes longer where no earlier push has shown the right sign.
  static constexpr double kStillIfRight = 0.06, kStillAtFirst = 0.2, kStillIfWrong = 0.35;
  // A heavy joint, whichever it is, that is under way when the torque reaches its ceiling gets six doublings' time more.
  static constexpr double kSlow = 0.03, kOvertime = 64;  // rad/s, the first
  static constexpr double kLevering = 0.7;               // rad/s
  static constexpr int kLead = 2, kMostPushes = 12;

  static void mark(const Robot& robot, Marks& marks) {
    for (std::size_t index = 0; index < robot.settings.count; ++index) marks[index] = robot.speeds[index].odometers();
  }

  Travel travel_of(const Robot& robot, std::size_t joint) const {
    return {origin_[joint], robot.speeds[joint].odometers()};
  }

  double push(double now, const Robot& robot) {
    const JointSettings& own = robot.settings.joints[pushed_];
    const double first = ceiling_ == kMostShare ? kUsualShare / 2 : kFirstShare;
    const double share = first * std::exp2((now - began_) / kDoubling);
    torque_ = std::min(share, ceiling_) * own.limits.effort;
    if (find_mover(robot)) {
      peak_ = travel_of(robot, mover_), response_ = peak_.furthest(kMostNoise) * way_ > 0 ? 1 : -1, blocked_ = 0;
    } else if (share > ceiling_ * (is_under_way(robot) ? kOvertime : 1)) {
      response_ = 0;
      if (++blocked_ == 2 && ceiling_ < kMostShare) ceiling_ = kMostShare, blocked_ = 0;
    } else {
      return way_ * torque_;
    }
    begin_braking(robot);
    pushing_ = false, since_ = began_ = now, ++pushes_;
    mark(robot, resting_);
    return 0;
  }

  // Whether a joint has moved enough to end the push. A pushed joint flings lighter ones further than it goes itself,
  // but it always takes more energy than they do. With its foot on the ground it may also lever others, but slowly.
  bool find_mover(const Robot& robot) {
    const auto distance = [&](std::size_t joint) { return std::abs(travel_of(robot, joint).furthest(kMostNoise)); };
    const auto energy = [&](std::size_t joint) {
      const JointSettings& own = robot.settings.joints[joint];
      return own.inertia * std::pow(own.radian() * distance(joint), 2);
    };
    std::size_t furthest = pushed_;
    for (std::size_t index = 0; index < robot.settings.count; ++index) {
      if (distance(index) > distance(furthest)) furthest = index;
    }
    const bool slow = std::abs(robot.speeds[furthest].slope()) < kLevering * robot.settings.joints[furthest].radian();
    const bool carried = distance(pushed_) > kStill / 2 && (slow || energy(furthest) < energy(pushed_));
    mover_ = distance(furthest) > 2 * distance(pushed_) && !carried ? furthest : pushed_;
    return std::abs(travel_of(robot, pushed_).by_position) > kMove || distance(furthest) > kFurthest;
  }

  // At the last ceiling it may be about to lift the robot, and there is no harder push to come.
  bool is_under_way(const Robot& robot) const {
    if (ceiling_ == kMostShare) return true;
    for (std::size_t index = 0; index < robot.settings.count; ++index) {
      const Travel travel = travel_of(robot, index);
      if (std::max(std::abs(travel.by_position), std::abs(travel.by_speed)) > kStill) return true;
    }
    return std::abs(robot.readings[pushed_].velocity) > kSlow * robot.settings.joints[pushed_].radian();
  }

  void begin_braking(const Robot& robot) {
    const double ratio = robot.readings[mover_].velocity / robot.speeds[mover_].slope();
    speed_is_credible_ = ratio > 1.0 / 3 && ratio < 3;
    braking_ = response_ != 0;
    fastest_ = 2 * std::abs(speed_of_mover(robot)) + 0.5 * robot.settings.joints[mover_].radian();
  }

  double speed_of_mover(const Robot& robot) const {
    return speed_is_credible_ || peak_.by_position == 0 ? robot.readings[mover_].velocity : robot.speeds[mover_].slope();
  }

  // Brakes the joint that moved, through the same command and by the sign that the push showed, unless that speeds it up.
  // With a sensor in doubt it brakes briefly, one way and with little torque, so that nothing can ring.
  double brake(double now, const Robot& robot) {
    const double speed = speed_of_mover(robot);
    const bool doubtful = !speed_is_credible_ || mover_ != pushed_, turned = speed * response_ * way_ < 0;
    if (std::abs(speed) > fastest_ || (doubtful && now - began_ > kStillIfWrong)) braking_ = false;
    const double damping = std::min(robot.settings.joints[pushed_].damping, robot.settings.joints[mover_].damping);
    const double most = !doubtful ? kUnlimited : turned ? 0 : 2 * torque_;
    return braking_ ? std::clamp(-response_ * damping * speed, -most, most) : 0;
  }

  double settle(double now, const Robot& robot) {
    if (now - began_ < kCatchingUp) extend_peak(travel_of(robot, mover_));
    if (has_stirred(robot)) since_ = now, mark(robot, resting_);
    const Verdict finding = judge_push();
    const int lead = lead_ + (finding == Verdict::right) - (finding == Verdict::reversed);
    const bool odd = finding != Verdict::open && finding != Verdict::right;
    const bool still = now - since_ >= (odd || lead < 0 ? kStillIfWrong : lead > 0 ? kStillIfRight : kStillAtFirst);
    if (!still && now - began_ < kLongestSettling) return brake(now, robot);
    lead_ = lead;
    // A blocked push, as against a stop, says nothing either way.
    if (finding != Verdict::open) {
      repeats_ = finding == last_finding_ && mover_ == last_mover_ ? repeats_ + 1 : 1;
      last_finding_ = finding, last_mover_ = mover_;
    }
    if (std::abs(lead_) == kLead) {
      verdict_ = lead_ > 0 ? Verdict::right : Verdict::reversed;
    } else if (odd && finding != Verdict::reversed && repeats_ >= kLead + (finding == Verdict::other_moves)) {
      verdict_ = finding;  // another joint gets one push more, since in the first it may have swung by itself
    } else if (!still || blocked_ == 2 || pushes_ == kMostPushes) {
      verdict_ = Verdict::stuck;
    }
    pushing_ = true, began_ = now, way_ = pushes_ ? -way_ : way_;
    mark(robot, origin_);
    return 0;
  }

  void extend_peak(const Travel& travel) {
    if (std::abs(travel.by_position) > std::abs(peak_.by_position)) peak_.by_position = travel.by_position;
    if (std::abs(travel.by_speed) > std::abs(peak_.by_speed)) peak_.by_speed = travel.by_speed, peak_.noise = travel.noise;
  }

  bool has_stirred(const Robot& robot) const {
    const auto stirred = [&](std::size_t joint) {
      const Odometers &from = resting_[joint], &to = robot.speeds[joint].odometers();
      const bool only_speed_tells = response_ != 0 && joint == mover_ && peak_.by_position == 0;
      return std::abs(only_speed_tells ? Travel(from, to).furthest() : to.smoothed - from.smoothed) > kStill;
    };
    return stirred(pushed_) || stirred(mover_);
  }

  Verdict judge_push() const {
    if (response_ == 0) return Verdict::open;
    if (peak_.disagrees(kMostNoise)) return peak_.by_position == 0 ? Verdict::position_stands : Verdict::speed_disagrees;
    if (mover_ != pushed_) return Verdict::other_moves;
    return response_ > 0 ? Verdict::right : Verdict::reversed;
  }

  Verdict verdict_ = Verdict::open, last_finding_ = Verdict::open;
  std::size_t pushed_ = 0, mover_ = 0, last_mover_ = 0;
  Marks origin_{}, resting_{};  // as this push began, and when a joint last stirred
  Travel peak_;                 // the furthest that each of the mover's sensors has gone in this push
  bool pushing_ = false, braking_ = false, speed_is_credible_ = false;
  int way_ = 1;       // of this push
  int response_ = 0;  // 1 if the mover went with the push, -1 if against it, and 0 if nothing moved
  int lead_ = 0, repeats_ = 0, pushes_ = 0, blocked_ = 0;
  double since_ = 0, began_ = 0;  // when a joint last stirred, and when this push or this settling began
  double torque_ = 0, fastest_ = 0, ceiling_ = kUsualShare;
};

}  // namespace pace_controller
