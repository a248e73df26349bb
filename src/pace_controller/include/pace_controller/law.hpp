// The controller's states and guards. No ROS, no allocation, no lock; time is an argument, in steady seconds.
//
//   holding ─► following, limp ◄─► proving ─► following, stiff        any of them ─► damping, until a reset
//
// Targets with any kp above zero arm it. It has no stiffness until they have, and until the proofs have passed.
#pragma once

#include "pace_controller/liveness.hpp"
#include "pace_controller/proof.hpp"

namespace pace_controller {

struct Output {
  double requested = 0, target = 0, kp = 0, kd = 0;
  Command command;
};

class Law {
 public:
  explicit Law(const Settings& settings) : settings_(settings) {}

  State state() const { return state_; }
  Fault fault() const { return fault_; }
  int fault_joint() const { return fault_joint_; }
  const Output& output(std::size_t joint) const { return joints_[joint].output; }

  // Whether the emergency stop is heard, and released.
  bool may_run(double now) const {
    return !pressed_ && last_heartbeat_ != kUnlimited && now - last_heartbeat_ <= settings_.heartbeat_timeout;
  }

  // Clears a fault, and waits for targets again.
  void reset() {
    state_ = State::holding;
    fault_ = Fault::none;
    fault_joint_ = kNoJoint;
    started_ = stiff_ = false;
  }

  // Goes to damping. The first cause is the one that is kept.
  void trip(Fault fault, int joint = kNoJoint) {
    if (state_ == State::damping) return;
    state_ = State::damping;
    fault_ = fault;
    fault_joint_ = joint;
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
  void update(double now, const Reading* readings) {
    if (now > updated_at_) period_ += (now - updated_at_ - period_) / std::min(++cycles_, 100.0);
    updated_at_ = now;
    for (std::size_t index = 0; index < settings_.count; ++index) observe(now, index, readings[index]);
    started_ = true;
    if (pressed_) trip(Fault::emergency_stop);
    check_silence(now);
    if (state_ == State::following || state_ == State::proving) arm(now, readings);
    for (std::size_t index = 0; index < settings_.count && state_ != State::damping; ++index) {
      stiff_ ? follow(now, index, readings[index]) : go_limp(now, index, readings[index]);
      if (const Fault fault = guard(now, index, readings[index]); fault != Fault::none) {
        trip(fault, static_cast<int>(index));
      }
    }
    for (std::size_t index = 0; index < settings_.count && state_ == State::damping; ++index) {
      go_limp(now, index, readings[index]);
    }
  }

  // What to leave on a drive that will get no further command. A torque left behind would run the joint away.
  // The position is NaN if none is known.
  Command parting(std::size_t joint) const {
    const JointSettings& own = settings_.joints[joint];
    const Joint& each = joints_[joint];
    if (settings_.drive == Drive::position) return {started_ ? each.output.command.position : kNever, own.kp, own.kd, 0};
    return {each.last_position, 0, own.damping, 0};
  }

 private:
  static constexpr double kNever = std::numeric_limits<double>::quiet_NaN();
  static constexpr double kFolded = 3.5;      // margins past a limit at which a joint may start
  static constexpr double kLiftShare = 0.5;   // of the effort limit, with which a robot's weight may hold a joint on its stop
  static constexpr double kLoadMemory = 0.3;  // s

  struct Joint {
    Output output;
    double kp = 0, kd = 0;  // as commanded
    bool commanded = false;
    double held = kNever, last_position = kNever;
    double lowest = 0, highest = 0;  // the position guard's bounds
    Liveness liveness;
    double effort_at_change = 0, load = 0;               // the torque when the reading last changed, and its recent mean
    double slow_at = 0, tracked_at = 0, excused_at = 0;  // when each guard was last content
    bool sign_proved = false;
    double nudge = 0;  // the torque that a proof asks for
    Taps taps;
    RunawayGuard runaway;
  };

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
    joint.last_position = reading.position;
    joint.liveness.observe(now, reading);
    if (joint.liveness.changed_at() == now) joint.effort_at_change = joint.output.command.effort;
    if (stiff_) return;
    joint.held = reading.position;
    if (!joint.commanded) joint.output.requested = reading.position;
    joint.lowest = own.limits.lower - kFolded * own.position_margin;
    joint.highest = own.limits.upper + kFolded * own.position_margin;
  }

  // Takes it from limp through the proofs to stiff, and back to limp when no stiffness is asked for.
  void arm(double now, const Reading* readings) {
    const auto asks = [](const Joint& joint) { return joint.commanded && joint.kp > 0; };
    if (std::none_of(joints_.begin(), joints_.begin() + settings_.count, asks)) {
      state_ = State::following, stiff_ = false;
      return;
    }
    if (stiff_) return;
    if (state_ != State::proving) {
      for (auto& joint : joints_) {
        if (joint.liveness.changed_at() > armed_at_) joint.taps = Taps();  // a joint that never answered is not tapped again
      }
      state_ = State::proving, armed_at_ = now, pushed_ = kNoJoint;
    }
    if (prove_link(now, readings) && prove_signs(now, readings)) {
      state_ = State::following, stiff_ = true, stiff_at_ = now;
    }
  }

  // A drive that closes its own loop needs only the link, for which any joint may answer.
  // Effort drives must each answer. They are tapped one at a time, since each one's torque moves its neighbours too.
  bool prove_link(double now, const Reading* readings) {
    const auto answered = [&](const Joint& joint) { return joint.liveness.changed_at() > armed_at_; };
    const auto answers = static_cast<std::size_t>(std::count_if(joints_.begin(), joints_.end(), answered));
    const bool each_must = settings_.drive == Drive::effort;
    if (answers >= (each_must ? settings_.count : 1)) return true;
    if (now - armed_at_ < settings_.frozen_timeout) {
      coarse_ = 2 * answers < settings_.count;
      return false;
    }
    // Some hardware plugins report zeros until their first state arrives. A tap would pull the joint toward those.
    const bool never_heard = std::all_of(readings, readings + settings_.count, [](const Reading& reading) {
      return reading.position == 0 && reading.velocity == 0;
    });
    for (std::size_t index = 0; index < settings_.count; ++index) {
      const JointSettings& own = settings_.joints[index];
      Joint& joint = joints_[index];
      if (answered(joint)) continue;
      // The robot's weight may hold a joint on its stop, where a coarse encoder sees no tap.
      if (each_must && coarse_ && joint.taps.is_over() && own.is_at_stop(readings[index].position)) continue;
      if (never_heard || joint.taps.is_over()) {
        trip(Fault::frozen, static_cast<int>(index));
        return false;
      }
      joint.nudge = joint.taps.update(own, readings[index], period_, settings_.drive);
      if (each_must) return false;
    }
    if (each_must && answers == 0) trip(Fault::frozen, 0);
    return each_must && answers > 0;
  }

  bool prove_signs(double now, const Reading* readings) {
    for (std::size_t index = 0; index < settings_.count && settings_.drive == Drive::effort; ++index) {
      const JointSettings& own = settings_.joints[index];
      Joint& joint = joints_[index];
      const int number = static_cast<int>(index);
      if (joint.sign_proved) continue;
      if (pushed_ != number) sign_ = SignProof(now, own, readings[index]), pushed_ = number;
      joint.nudge = sign_.update(now, own, readings[index]);
      if (sign_.verdict() == SignProof::Verdict::reversed) trip(Fault::direction, number);
      if (sign_.verdict() == SignProof::Verdict::stuck) trip(Fault::stuck, number);
      if (sign_.verdict() == SignProof::Verdict::right) joint.sign_proved = true, joint.runaway = RunawayGuard();
      return false;
    }
    return true;
  }

  void follow(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    Output& out = joint.output;
    out.target = protect(out.requested, reading.position, own.limits);
    out.kp = joint.kp, out.kd = joint.kd;
    if (now - stiff_at_ < settings_.ramp_time) {
      const double x = (now - stiff_at_) / settings_.ramp_time, share = x * x * x * (10 - 15 * x + 6 * x * x);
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

  // Damping and no stiffness. A position drive cannot do that: it is left alone, or holds where a fault found it.
  void go_limp(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    Output& out = joint.output;
    const double nudge = state_ == State::proving ? joint.nudge : 0;
    const bool readable = sane(reading.position) && sane(reading.velocity);
    const bool blind = !readable || is_blind(now, index, reading);
    // Damping against a stale speed would be a constant push.
    const bool fresh = !blind && now - joint.liveness.changed_at() <= settings_.frozen_timeout / 4;
    out.target = std::isnan(joint.last_position) ? 0 : joint.last_position;
    out.kp = 0, out.kd = state_ == State::following && joint.commanded ? joint.kd : own.damping, joint.load = 0;
    if (settings_.drive == Drive::position) {
      if (stiff_) out.target = joint.held;
      out.kp = own.kp, out.kd = own.kd;
    }
    out.command = {out.target, out.kp, out.kd, 0};
    if (settings_.drive != Drive::effort && nudge != 0) {
      out.command = drive(out.target + nudge / own.kp, reading.position, reading.velocity, own.kp, own.kd, own.limits);
    } else if (settings_.drive == Drive::position && !stiff_) {
      if (state_ != State::proving || !joint.taps.has_begun()) out.command.position = kNever;
    } else if (fresh) {
      out.command = drive(out.target, reading.position, reading.velocity, out.kp, out.kd, own.limits);
    }
    if (settings_.drive != Drive::effort) return;
    // Damping through a torque of the wrong sign would drive the joint from stop to stop.
    if (fresh && joint.runaway.runs_away(now, period_, own, reading.velocity, settings_.speed_time)) {
      joint.sign_proved = false;
    }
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

    if (std::abs(reading.velocity) <= own.velocity_limit) joint.slow_at = now;
    if (now - joint.slow_at > settings_.speed_time) return Fault::speed;
    if (std::abs(joint.output.target - position) <= own.tracking_limit) joint.tracked_at = now;
    if (now - joint.tracked_at > settings_.tracking_time) return Fault::tracking;

    // A joint at rest may repeat its reading honestly. One that jittered, claims to move, or is pushed harder, does not.
    const double effort = joint.output.command.effort;
    const bool into_stop = own.is_at_stop(position) && effort * own.inward(position) <= 0;
    const double share = std::max(settings_.frozen_effort, own.is_at_stop(position) ? kLiftShare : 0);
    const bool pushed = stiff_ && !into_stop && std::abs(effort - joint.effort_at_change) > share * own.limits.effort;
    if (!claims_motion(index, reading) && !pushed) joint.excused_at = now;
    const bool repeats = now - joint.liveness.changed_at() > settings_.frozen_timeout;
    const bool unexcused = now - joint.excused_at > settings_.frozen_timeout;
    return repeats && (unexcused || joint.liveness.is_dead()) ? Fault::frozen : Fault::none;
  }

  bool claims_motion(std::size_t index, const Reading& reading) const {
    return std::abs(reading.velocity) * settings_.frozen_timeout > 0.2 * settings_.joints[index].position_margin;
  }

  // Whether the reading is probably stale, though not yet surely enough for a fault.
  bool is_blind(double now, std::size_t index, const Reading& reading) const {
    const Liveness& liveness = joints_[index].liveness;
    if (now - liveness.changed_at() <= settings_.frozen_timeout / 4) return false;
    return liveness.is_doubtful() || claims_motion(index, reading);
  }

  Settings settings_;
  std::array<Joint, kMaxJoints> joints_{};
  State state_ = State::holding;
  Fault fault_ = Fault::none;
  int fault_joint_ = kNoJoint;
  bool started_ = false, pressed_ = false;
  bool stiff_ = false;  // the proofs have passed since it was last limp or reset
  bool coarse_ = false;  // most readings stood still when it was armed
  SignProof sign_;
  int pushed_ = kNoJoint;  // the joint that `sign_` is about
  double armed_at_ = 0, stiff_at_ = 0, last_command_ = 0;
  double last_heartbeat_ = kUnlimited;  // none yet
  double updated_at_ = kUnlimited, period_ = 0, cycles_ = 0;
};

}  // namespace pace_controller
