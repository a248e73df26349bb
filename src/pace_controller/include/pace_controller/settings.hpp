// What the law is told about a robot, and the names of its states and faults. No ROS.
#pragma once

#include <array>
#include <cstddef>

#include "pace_controller/actuator.hpp"

namespace pace_controller {

inline constexpr std::size_t kMaxJoints = 64;
inline constexpr int kNoJoint = -1;
inline constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
// No reading, target or gain is this large, and products of smaller ones cannot overflow.
inline constexpr double kAbsurd = 1e9;

enum class Drive { effort, gains, position };
enum class State { holding, proving, following, damping };
enum class Fault {
  none, timeout, nan, frozen, position, speed, tracking, emergency_stop, stop, bad_command, interface, direction, stuck,
  velocity
};

inline constexpr std::array kDriveNames{"effort", "gains", "position"};
inline constexpr std::array kStateNames{"holding", "proving", "following", "damping"};
inline constexpr std::array kFaultNames{
    "", "timeout", "nan", "frozen", "position", "speed", "tracking", "emergency_stop", "stop", "bad_command",
    "interface", "direction", "stuck", "velocity"};

struct JointSettings {
  Limits limits;
  double kp = 0, kd = 0;
  double damping = 0;  // kd in the damping state
  double inertia = 0;  // the least that the joint can have
  double velocity_limit = kUnlimited;
  double position_margin = 0.1;  // past a limit, for a soft stop and an encoder's bias
  double tracking_limit = 1.0;

  // The distance that stands in for one radian, since the joint may slide.
  double radian() const { return 10 * position_margin; }
  // The direction away from the nearer limit.
  int inward(double position) const { return limits.upper - position >= position - limits.lower ? 1 : -1; }
  bool is_at_stop(double position) const {
    return std::min(limits.upper - position, position - limits.lower) < limits.band;
  }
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
  double ramp_time = 0.5;       // from no stiffness at the measured posture to the targets and their gains
};

struct Reading {
  double position = 0, velocity = 0;
};

inline bool sane(double value) { return std::abs(value) < kAbsurd; }

// Some hardware plugins report zeros until their first state arrives.
inline bool are_all_zero(const Reading* readings, std::size_t count) {
  return std::all_of(readings, readings + count, [](const Reading& one) { return one.position == 0 && one.velocity == 0; });
}

}  // namespace pace_controller
