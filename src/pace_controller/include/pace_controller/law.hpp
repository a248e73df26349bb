// The controller's states and guards. No ROS, no allocation, no lock; time is an argument, in steady seconds.
#pragma once

#include <array>
#include <cstddef>

#include "pace_controller/actuator.hpp"

namespace pace_controller {

inline constexpr std::size_t kMaxJoints = 64;
inline constexpr int kNoJoint = -1;
// No reading, target or gain is this large, and products of smaller ones cannot overflow.
inline constexpr double kAbsurd = 1e9;

enum class Drive { effort, gains, position };
enum class State { holding, following, damping };
enum class Fault { none, timeout, nan, frozen, position, speed, tracking, emergency_stop, stop, bad_command, interface };

inline constexpr std::array kDriveNames{"effort", "gains", "position"};
inline constexpr std::array kStateNames{"holding", "following", "damping"};
inline constexpr std::array kFaultNames{"",         "timeout",        "nan",  "frozen",      "position", "speed",
                                        "tracking", "emergency_stop", "stop", "bad_command", "interface"};

struct JointSettings {
  Limits limits;
  double kp = 0, kd = 0;
  double damping = 0;  // kd in the damping state
  double velocity_limit = kUnlimited;
  double position_margin = 0.1;  // past a limit, for a soft stop and an encoder's bias
  double tracking_limit = 1.0;
};

struct Settings {
  Drive drive = Drive::effort;
  std::size_t count = 0;
  std::array<JointSettings, kMaxJoints> joints{};
  double command_timeout = 0.1;
  double heartbeat_timeout = 0.25;
  double frozen_timeout = 0.1;
  double frozen_effort = 0.15;  // of the effort limit: a change of torque that no friction holds
  double speed_time = 0.01;     // an impact's spike is shorter than this
  double tracking_time = 0.5;   // a policy's deliberate error is shorter than this
  double ramp_time = 0.5;       // from the starting posture to the first targets
};

struct Reading {
  double position = 0, velocity = 0;
};

struct Output {
  double requested = 0, target = 0, kp = 0, kd = 0;
  Command command;
};

inline bool sane(double value) { return std::abs(value) < kAbsurd; }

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

  // Clears a fault. The next update holds the posture that it measures.
  void reset() {
    state_ = State::holding;
    fault_ = Fault::none;
    fault_joint_ = kNoJoint;
    started_ = false;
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
    if (state_ == State::holding) first_command_ = now;
    state_ = State::following;
    last_command_ = now;
    Joint& each = joints_[joint];
    each.output.requested = target;
    if (settings_.drive != Drive::position) each.kp = kp, each.kd = kd;
  }

  // One control cycle, from a reading of each joint.
  void update(double now, const Reading* readings) {
    for (std::size_t index = 0; index < settings_.count; ++index) observe(now, index, readings[index]);
    started_ = true;
    if (pressed_) trip(Fault::emergency_stop);
    check_silence(now);
    for (std::size_t index = 0; index < settings_.count && state_ != State::damping; ++index) {
      follow(now, index, readings[index]);
      if (const Fault fault = guard(now, index, readings[index]); fault != Fault::none) {
        trip(fault, static_cast<int>(index));
      }
    }
    for (std::size_t index = 0; index < settings_.count && state_ == State::damping; ++index) {
      damp(now, index, readings[index]);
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
  static constexpr double kFolded = 3.5;  // margins past a limit at which a joint may start

  struct Joint {
    Output output;
    double kp = 0, kd = 0;
    double held = kNever, last_position = kNever;
    double lowest = 0, highest = 0;  // the position guard's bounds
    Reading unchanged;               // the reading that has stood since `changed_at`, and the torque then
    double changed_at = 0, effort_at_change = 0;
    double slow_at = 0, tracked_at = 0, excused_at = 0;  // when each guard was last content
  };

  void check_silence(double now) {
    if (now - last_heartbeat_ > settings_.heartbeat_timeout) trip(Fault::emergency_stop);
    if (state_ == State::following && now - last_command_ > settings_.command_timeout) trip(Fault::timeout);
  }

  void observe(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    if (!sane(reading.position) || !sane(reading.velocity)) return trip(Fault::nan, static_cast<int>(index));
    // Some hardware plugins report zeros until their first state arrives. Holding those would yank the joint.
    const bool leapt = state_ == State::holding && std::abs(reading.position - joint.last_position) > own.position_margin;
    joint.last_position = reading.position;
    if (!started_ || leapt || std::isnan(joint.held)) {
      joint.held = joint.output.requested = reading.position;
      joint.kp = own.kp, joint.kd = own.kd;
      joint.lowest = own.limits.lower - kFolded * own.position_margin;
      joint.highest = own.limits.upper + kFolded * own.position_margin;
      joint.output.command.effort = 0;
      joint.unchanged.position = kNever;
      joint.slow_at = joint.tracked_at = joint.excused_at = now;
    }
    if (reading.position != joint.unchanged.position || reading.velocity != joint.unchanged.velocity) {
      joint.unchanged = reading;
      joint.changed_at = now;
      joint.effort_at_change = joint.output.command.effort;
    }
  }

  void follow(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    Output& out = joint.output;
    out.target = protect(out.requested, reading.position, own.limits);
    out.kp = joint.kp, out.kd = joint.kd;
    if (state_ == State::holding || now - first_command_ < settings_.ramp_time) {
      const double x = state_ == State::holding ? 0 : std::max(now - first_command_, 0.0) / settings_.ramp_time;
      const double share = x * x * x * (10 - 15 * x + 6 * x * x);
      out.target = joint.held + share * (out.target - joint.held);
      out.kp = own.kp + share * (out.kp - own.kp);
      out.kd = own.kd + share * (out.kd - own.kd);
    }
    out.command = drive(out.target, reading.position, reading.velocity, out.kp, out.kd, own.limits);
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

    // A joint at rest repeats its reading honestly. One that claims to move, or is pushed harder, does not.
    const double effort = joint.output.command.effort;
    const bool on_stop = effort > 0 ? position > own.limits.upper - own.limits.band
                                    : position < own.limits.lower + own.limits.band;
    const bool pushed = std::abs(effort - joint.effort_at_change) > settings_.frozen_effort * own.limits.effort;
    const bool claims_motion = std::abs(reading.velocity) * settings_.frozen_timeout > 0.2 * margin;
    if (!claims_motion && (!pushed || on_stop)) joint.excused_at = now;
    return is_unchanged(now, joint) && now - joint.excused_at > settings_.frozen_timeout ? Fault::frozen : Fault::none;
  }

  bool is_unchanged(double now, const Joint& joint) const { return now - joint.changed_at > settings_.frozen_timeout; }

  void damp(double now, std::size_t index, const Reading& reading) {
    const JointSettings& own = settings_.joints[index];
    Joint& joint = joints_[index];
    Output& out = joint.output;
    // Damping against a stale speed would be a constant push.
    const bool fresh = sane(reading.position) && sane(reading.velocity) && !is_unchanged(now, joint);
    const bool can_damp = settings_.drive != Drive::position;
    out.target = can_damp ? joint.last_position : joint.held;
    out.kp = can_damp ? 0 : own.kp;
    out.kd = can_damp ? own.damping : own.kd;
    if (can_damp && std::isnan(out.target)) out.target = 0;
    out.command = {out.target, out.kp, out.kd, 0};
    if (fresh) out.command = drive(out.target, reading.position, reading.velocity, out.kp, out.kd, own.limits);
  }

  Settings settings_;
  std::array<Joint, kMaxJoints> joints_{};
  State state_ = State::holding;
  Fault fault_ = Fault::none;
  int fault_joint_ = kNoJoint;
  bool started_ = false, pressed_ = false;
  double first_command_ = 0, last_command_ = 0;
  double last_heartbeat_ = kUnlimited;  // none yet
};

}  // namespace pace_controller
