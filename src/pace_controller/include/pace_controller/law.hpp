// The controller's states and guards. No ROS, no allocation, no lock; time is an argument, in steady seconds.
//
//   holding ─► following, limp ◄─► proving ─► following, stiff        any of them ─► damping, until a reset
//
// Targets with any kp above zero arm it. It has no stiffness until they have, and until the proofs have passed.
#pragma once

#include "pace_controller/liveness.hpp"
#include "pace_controller/position_slope.hpp"
#include "pace_controller/runaway_guard.hpp"
#include "pace_controller/sign_proof.hpp"
#include "pace_controller/taps.hpp"

namespace pace_controller {

struct Output {
  double requested = 0, target = 0, kp = 0, kd = 0;
  Command command;
  double speed_ratio = kUnknown;  // see SpeedCheck::ratio
  double velocity = 0;            // as reported, or else from the positions
};

class Law {
 public:
  explicit Law(const Settings& settings) : settings_(settings) {}

  State state() const { return state_; }
  Fault fault() const { return fault_; }
  int fault_joint() const { return fault_joint_; }
  // The joint that moved when the one at fault was nudged. It is that joint itself, if only its speed said so.
  int moved_joint() const { return moved_joint_; }
  const Output& output(std::size_t joint) const { return joints_[joint].output; }

  // Whether the emergency stop is heard, and released.
  bool may_run(double now) const {
    return !pressed_ && last_heartbeat_ != kUnlimited && now - last_heartbeat_ <= settings_.heartbeat_timeout;
  }

  // Clears a fault, and waits for targets again.
  void reset() {
    state_ = State::holding;
    fault_ = Fault::none;
    fault_joint_ = moved_joint_ = kNoJoint;
    speeds_.fill(SpeedCheck());
    started_ = stiff_ = false;
  }

  // Goes to damping. The first cause is the one that is kept.
  void trip(Fault fault, int joint = kNoJoint, int moved = kNoJoint) {
    if (state_ == State::damping) return;
    state_ = State::damping;
    fault_ = fault;
    fault_joint_ = joint, moved_joint_ = moved;
    if (!stiff_) return;
    for (auto& each : joints_) each.held = each.last_position;
  }

  // `run` is false while the emergency stop is pressed.
  void heartbeat(double now, bool run) {
    check_silence(now);
    last_heartbeat_ = now;
    pressed_ = !run;
    if (pressed_) trip(Fault::emergency_stop);
  }

  void command(double now, std::size_t joint, double target, double kp, double kd) {
    check_silence(now);
    if (!sane(target) || !sane(kp) || !sane(kd)) return trip(Fault::nan, static_cast<int>(joint));
    if (kp < 0 || kd < 0) return trip(Fault::bad_command, static_cast<int>(joint));
    if (last_heartbeat_ == kUnlimited) return trip(Fault::emergency_stop);
    if (state_ == State::damping || !started_) return;
    if (state_ == State::holding) state_ = State::following;
    last_command_ = now;
    Joint& each = joints_[joint];
    each.output.requested = target, each.kp = kp, each.kd = kd, each.commanded = true;
  }

  // One control cycle, from a reading of each joint.
  void update(double now, const Reading* reported) {
    if (now > updated_at_) period_ += (now - updated_at_ - period_) / std::min(++cycles_, 100.0);
    updated_at_ = now;
    const Reading* readings = take_in(now, reported);
    for (std::size_t index = 0; index < settings_.count; ++index) observe(now, index, readings[index]);
    started_ = true;
    if (pressed_) trip(Fault::emergency_stop);
    check_silence(now);
    if (state_ == State::following || state_ == State::proving) arm(now, readings);
    for (std::size_t index = 0; index < settings_.count && state_ != State::damping; ++index) {
      const Reading reading = trusted(index, readings[index]);
      stiff_ ? follow(now, index, reading) : go_limp(now, index, reading);
      if (const Fault fault = guard(now, index, reading); fault != Fault::none) {
        const int joint = static_cast<int>(index);
        const bool only_speed_moves = fault == Fault::frozen && speeds_[index].only_speed_moves(now, patience());
        trip(fault, joint, only_speed_moves ? joint : kNoJoint);
      }
    }
    for (std::size_t index = 0; index < settings_.count && state_ == State::damping; ++index) {
      go_limp(now, index, trusted(index, readings[index]));
    }
    for (std::size_t index = 0; index < settings_.count; ++index) {
      joints_[index].output.speed_ratio = speeds_[index].ratio();
      joints_[index].output.velocity = readings[index].velocity;
    }
  }

  // What to leave on a drive that will get no further command. A torque left behind would run the joint away.
  // The position is NaN if none is known.
  Command parting(std::size_t joint) const {
    const JointSettings& own = settings_.joints[joint];
    const Joint& each = joints_[joint];
    const double last_sent = started_ ? each.output.command.position : kUnknown;
    if (settings_.drive == Drive::position) return {last_sent, own.kp, own.kd, 0};
    return {each.last_position, 0, own.damping, 0};
  }

 private:
  // Of the effort limit: what a robot's weight may hold a joint on its stop with, or a geared servo's friction anywhere.
  static constexpr double kHeldShare = 0.5;
  static constexpr double kFolded = 3.5;      // margins past a limit at which a joint may start
  static constexpr double kLoadMemory = 0.3;  // s
  static constexpr double kAbsurdRatio = 4;   // of speed to position, which no lag between the two explains

  struct Joint {
    Output output;
    double kp = 0, kd = 0;  // as commanded
    bool commanded = false;
    double held = kUnknown, last_position = kUnknown;
    double lowest = 0, highest = 0;  // the position guard's bounds
    double pull_at_change = 0, load = 0;                 // when the reading last changed; and the recent mean torque
    double slow_at = 0, tracked_at = 0, excused_at = 0;  // when each guard was last content
    bool sign_proved = false;
    double nudge = 0;  // the torque that a proof asks for
    Taps taps;
    RunawayGuard runaway;
    bool reports_speed = false;
    PositionSlope slope;
  };

  // The readings that the law goes by. A speed comes from the positions if the drive has never reported one, and on
  // every position drive: a servo's driver may decode it wrongly in one direction only, which no check finds in time.
  // An effort drive must report its speed, since damping on a late one would chatter.
  const Reading* take_in(double now, const Reading* reported) {
    for (std::size_t index = 0; index < settings_.count; ++index) {
      bool& reports = joints_[index].reports_speed;
      reports |= settings_.drive == Drive::effort || (settings_.drive == Drive::gains && !std::isnan(reported[index].velocity));
      readings_[index] = {reported[index].position, reports ? reported[index].velocity : 0};
    }
    blank_ = are_all_zero(readings_.data(), settings_.count), heard_ = heard_ || !blank_;
    liveness_.observe(now, readings_.data(), settings_.count, stiff_);
    for (std::size_t index = 0; index < settings_.count; ++index) {
      Joint& joint = joints_[index];
      if (joint.reports_speed || blank_ || !sane(readings_[index].position)) {
        joint.slope.forget();
      } else {
        readings_[index].velocity = joint.slope.update(now, readings_[index].position, period_);
      }
    }
    return readings_.data();
  }

  void check_silence(double now) {
    if (now - last_heartbeat_ > settings_.heartbeat_timeout) trip(Fault::emergency_stop);
    if (state_ != State::holding && now - last_command_ > settings_.command_timeout) trip(Fault::timeout);
  }

  void observe(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    joint.nudge = 0;
    if (!started_) {
      joint.commanded = false, joint.kp = own.kp, joint.kd = own.kd;
      joint.slow_at = joint.tracked_at = joint.excused_at = now;
    }
    if (!sane(reading.position) || !sane(reading.velocity)) return trip(Fault::nan, static_cast<int>(index));
    // A plugin that restarts reports zeros again, and a drive that held that position would fling its joint there.
    const bool restarted = blank_ && heard_;
    if (!restarted) joint.last_position = reading.position;
    if (heard_) speeds_[index].observe(now, reading, own.radian());
    if (liveness_.changed_at(index) == now) joint.pull_at_change = pull(index, reading);
    const bool rests = !stiff_ || (state_ == State::damping && settings_.drive == Drive::position);
    if (rests && !restarted) joint.held = resting_target(index, reading.position);
    if (stiff_) return;
    if (!joint.commanded) joint.output.requested = reading.position;
    joint.lowest = own.limits.lower - kFolded * own.position_margin;
    joint.highest = own.limits.upper + kFolded * own.position_margin;
  }

  // A position drive cannot be limp, and may be sent its plugin's own first setpoint, which is zero on some. So it holds
  // the joint where it first finds it, or where a fault found it. The target gives way to a joint that is dragged off,
  // so a servo never strains against a fall or a hand.
  double resting_target(std::size_t index, double position) const {
    if (settings_.drive != Drive::position) return position;
    const double held = joints_[index].held, margin = settings_.joints[index].position_margin;
    if (std::isnan(held)) return heard_ ? position : kUnknown;
    // It never gives way past a limit, where a wrong reading would otherwise lead it.
    const Limits& limits = settings_.joints[index].limits;
    const double yielded = std::clamp(held, position - margin, position + margin);
    return stiff_ ? std::clamp(yielded, std::min(held, limits.lower), std::max(held, limits.upper)) : yielded;
  }

  // A drive that closes its own loop does not need our reading of its speed. A wrong one is then no reason to drop the
  // robot: the position's slope stands in for it, and `speed_ratio` tells whoever sends the targets.
  Reading trusted(std::size_t index, const Reading& reading) const {
    if (settings_.drive == Drive::effort || !speeds_[index].is_wrong()) return reading;
    return {reading.position, speeds_[index].slope()};
  }

  // Takes it from limp through the proofs to stiff, and back to limp when no stiffness is asked for.
  void arm(double now, const Reading* readings) {
    const auto asks = [](const Joint& joint) { return joint.commanded && joint.kp > 0; };
    if (std::none_of(joints_.begin(), joints_.begin() + settings_.count, asks)) {
      for (auto& joint : joints_) joint.held = stiff_ ? joint.output.command.position : joint.held;
      state_ = State::following, stiff_ = false;
      return;
    }
    if (stiff_) return;
    if (state_ != State::proving) {
      for (std::size_t index = 0; index < settings_.count; ++index) {
        if (has_answered(index)) joints_[index].taps = Taps();  // a joint that never answered is not tapped again
      }
      state_ = State::proving, armed_at_ = now, pushed_ = kNoJoint;
    }
    if (prove_link(now, readings) && prove_signs(now, readings)) {
      state_ = State::following, stiff_ = true, stiff_at_ = now;
    }
  }

  // The proof judges the sensors by itself, and brakes the joint first, which a guard would cut short.
  bool is_pushing() const { return state_ == State::proving && pushed_ != kNoJoint; }

  bool has_answered(std::size_t index) const { return liveness_.changed_at(index) > armed_at_; }

  // A drive that closes its own loop needs only the link, for which any joint may answer.
  // Effort drives must each answer. They are tapped one at a time, since each one's torque moves its neighbours too.
  bool prove_link(double now, const Reading* readings) {
    std::size_t answers = 0;
    for (std::size_t index = 0; index < settings_.count; ++index) answers += has_answered(index);
    const bool each_must = settings_.drive == Drive::effort;
    if (answers >= (each_must ? settings_.count : 1)) return true;
    if (now - armed_at_ < settings_.frozen_timeout) {
      coarse_ = 2 * answers < settings_.count;
      return false;
    }
    for (std::size_t index = 0; index < settings_.count; ++index) {
      const JointSettings& own = settings_.joints[index];
      Joint& joint = joints_[index];
      if (has_answered(index)) continue;
      // The last tap is the longest. No spring bounds it on an effort drive, which gets it only over a link that lives.
      const bool over = joint.taps.is_over(!each_must || answers > 0);
      // The robot's weight may hold a joint on its stop, where a coarse encoder sees no tap.
      if (each_must && coarse_ && over && own.is_at_stop(readings[index].position)) continue;
      // A tap would pull the joint toward the zeros that stand in for a state.
      if (blank_ || over) {
        trip(Fault::frozen, static_cast<int>(index), joint.taps.moved_joint());
        return false;
      }
      if (each_must) joint.taps.watch(settings_, readings);
      joint.nudge = joint.taps.update(own, readings[index], period_, settings_.drive);
      if (each_must) return false;
    }
    if (each_must && answers == 0) trip(Fault::frozen, 0);
    return each_must && answers > 0;
  }

  bool prove_signs(double now, const Reading* readings) {
    for (std::size_t index = 0; index < settings_.count && settings_.drive == Drive::effort; ++index) {
      if (joints_[index].sign_proved) continue;
      const SignProof::Robot robot{settings_, readings, speeds_};
      if (pushed_ != static_cast<int>(index)) sign_ = SignProof(now, robot, index), pushed_ = static_cast<int>(index);
      joints_[index].nudge = sign_.update(now, robot);
      act_on_sign_verdict();
      return false;
    }
    return true;
  }

  void act_on_sign_verdict() {
    const int mover = static_cast<int>(sign_.mover());
    switch (sign_.verdict()) {
      case SignProof::Verdict::open:
        return;
      case SignProof::Verdict::right:
        joints_[pushed_].sign_proved = true, joints_[pushed_].runaway = RunawayGuard();
        return;
      case SignProof::Verdict::reversed:
        return trip(Fault::direction, pushed_);
      case SignProof::Verdict::other_moves:
        return trip(Fault::direction, pushed_, mover);
      case SignProof::Verdict::stuck:
        return trip(Fault::stuck, pushed_);
      case SignProof::Verdict::position_stands:
        return trip(Fault::frozen, mover, mover);
      case SignProof::Verdict::speed_disagrees:
        speeds_[mover].conclude(sign_.travel());
        return trip(Fault::velocity, mover);
    }
  }

  void follow(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    Output& out = joint.output;
    out.target = protect(out.requested, reading.position, own.limits);
    out.kp = joint.kp, out.kd = joint.kd;
    if (now - stiff_at_ < settings_.ramp_time) {
      const double x = (now - stiff_at_) / settings_.ramp_time;
      const double share = std::min(x * x * x * (10 - 15 * x + 6 * x * x), 1.0);  // near its end it can round past 1
      out.target = joint.held + share * (out.target - joint.held);
      out.kp *= share;
      out.kd = own.damping + share * (out.kd - own.damping);
    }
    if (settings_.drive == Drive::position) out.kp = own.kp, out.kd = own.kd;
    out.command = drive(out.target, reading.position, reading.velocity, out.kp, out.kd, own.limits);
    // A PD law on a stale reading has no feedback. The joint goes on carrying its load, and gets nothing more.
    if (settings_.drive == Drive::effort && is_blind(now, index, reading)) {
      out.command.effort = saturate(joint.load, reading.velocity, own.limits);
    }
    joint.load += std::min(period_ / kLoadMemory, 1.0) * (out.command.effort - joint.load);
    joint.runaway = RunawayGuard();
  }

  // Damping and no stiffness. A position drive cannot do that: it gets the `resting_target`.
  void go_limp(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    Output& out = joint.output;
    const double nudge = state_ == State::proving ? joint.nudge : 0;
    const bool readable = sane(reading.position) && sane(reading.velocity);
    const bool blind = !readable || is_blind(now, index, reading);
    // Damping against a stale speed would be a constant push.
    const bool fresh = !blind && now - liveness_.changed_at(index) <= patience();
    out.target = std::isnan(joint.last_position) ? 0 : joint.last_position;
    out.kp = 0, out.kd = state_ == State::following && joint.commanded ? joint.kd : own.damping, joint.load = 0;
    if (settings_.drive == Drive::position) {
      if (!std::isnan(joint.held)) out.target = joint.held;
      out.kp = own.kp, out.kd = own.kd;
    }
    out.command = {out.target, out.kp, out.kd, 0};
    if (settings_.drive != Drive::effort && nudge != 0) {
      out.command = drive(out.target + nudge / own.kp, reading.position, reading.velocity, own.kp, own.kd, own.limits);
    } else if (settings_.drive == Drive::position && !stiff_) {
      out.command.position = joint.held;
    } else if (fresh) {
      out.command = drive(out.target, reading.position, reading.velocity, out.kp, out.kd, own.limits);
    }
    if (settings_.drive != Drive::effort) return;
    // Damping through a torque or a speed of the wrong sign would drive the joint from stop to stop.
    const bool runs_away = fresh && joint.runaway.runs_away(now, period_, own, reading.velocity, settings_.speed_time);
    if (runs_away || speed_would_drive(index)) joint.sign_proved = false;
    if (!joint.sign_proved || nudge != 0) out.command.effort = blind ? 0 : saturate(nudge, reading.velocity, own.limits);
  }

  Fault guard(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    const double position = reading.position, margin = own.position_margin;
    if (position < joint.lowest || position > joint.highest) return Fault::position;
    // A joint that starts folded past a limit may stay or move inward, and the bound follows it in.
    joint.lowest = std::max(joint.lowest, std::min(own.limits.lower, position) - margin);
    joint.highest = std::min(joint.highest, std::max(own.limits.upper, position) + margin);

    SpeedCheck& speed = speeds_[index];
    if (speed.position_is_stuck(now, patience()) && !is_pushing()) return Fault::frozen;
    if (std::abs(reading.velocity) <= own.velocity_limit) joint.slow_at = now;
    if (now - joint.slow_at > settings_.speed_time) {
      // A speed in too small a unit passes the limit as soon as the joint stirs.
      if (speed.is_wrong() || !(std::abs(speed.recent().ratio()) > kAbsurdRatio)) return Fault::speed;
      speed.conclude(speed.recent()), joint.slow_at = now;
    }
    if (settings_.drive == Drive::effort && speed_would_drive(index) && !is_pushing()) return Fault::velocity;
    if (std::abs(joint.output.target - position) <= own.tracking_limit) joint.tracked_at = now;
    if (now - joint.tracked_at > settings_.tracking_time) return Fault::tracking;

    // A joint at rest may repeat its reading honestly. One that jittered, claims to move, or is pushed harder, does not.
    const double effort = pull(index, reading);
    const bool into_stop = own.is_at_stop(position) && effort * own.inward(position) <= 0;
    const bool may_be_held = own.is_at_stop(position) || settings_.drive == Drive::position;
    const double share = std::max(settings_.frozen_effort, may_be_held ? kHeldShare : 0);
    const bool pushed = stiff_ && !into_stop && std::abs(effort - joint.pull_at_change) > share * own.limits.effort;
    if (!claims_motion(index, reading) && !pushed) joint.excused_at = now;
    const bool repeats = now - liveness_.changed_at(index) > settings_.frozen_timeout;
    const bool unexcused = now - joint.excused_at > settings_.frozen_timeout;
    return repeats && (unexcused || liveness_.is_dead(now, index)) ? Fault::frozen : Fault::none;
  }

  // The torque of the spring alone, which one count of a differenced speed does not jolt.
  double pull(std::size_t index, const Reading& reading) const {
    const Output& out = joints_[index].output;
    return stiff_ ? saturate(out.kp * (out.target - reading.position), 0, settings_.joints[index].limits) : 0;
  }

  // After so many seconds, a reading that stands may be stale.
  double patience() const { return settings_.frozen_timeout / 4; }

  // Whether damping against the reported speed would push the joint on, or make it chatter.
  bool speed_would_drive(std::size_t index) const {
    return speeds_[index].ratio() < 0 || speeds_[index].ratio() > SpeedCheck::kMostRatio;
  }

  bool claims_motion(std::size_t index, const Reading& reading) const {
    return std::abs(reading.velocity) * settings_.frozen_timeout > 0.2 * settings_.joints[index].position_margin;
  }

  // Whether the reading is probably stale, though not yet surely enough for a fault.
  bool is_blind(double now, std::size_t index, const Reading& reading) const {
    if (now - liveness_.changed_at(index) <= patience()) return false;
    return liveness_.is_doubtful(now, index) || claims_motion(index, reading);
  }

  Settings settings_;
  std::array<Joint, kMaxJoints> joints_{};
  std::array<Reading, kMaxJoints> readings_{};
  Liveness liveness_;
  SpeedChecks speeds_{};
  State state_ = State::holding;
  Fault fault_ = Fault::none;
  int fault_joint_ = kNoJoint, moved_joint_ = kNoJoint;
  bool started_ = false, pressed_ = false;
  bool blank_ = true;   // every reading of this cycle is zero
  bool heard_ = false;  // that has not always been so
  bool stiff_ = false;  // the proofs have passed since it was last limp or reset
  bool coarse_ = false;  // most readings stood still when it was armed
  SignProof sign_;
  int pushed_ = kNoJoint;  // the joint that `sign_` is about
  double armed_at_ = 0, stiff_at_ = 0, last_command_ = 0;
  double last_heartbeat_ = kUnlimited;  // none yet
  double updated_at_ = kUnlimited, period_ = 0, cycles_ = 0;
};

}  // namespace pace_controller
