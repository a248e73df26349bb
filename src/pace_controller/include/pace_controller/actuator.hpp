// Protection, the PD law and saturation for one joint: the same formulas as pace/control.py. No ROS.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace pace_controller {

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// Positions are encoder readings. A limit that does not exist is infinite.
struct Limits {
  double lower = -kUnlimited;
  double upper = kUnlimited;
  double band = 0.05;  // protection starts this far inside a limit
  double effort = kUnlimited;
  double no_load_speed = kUnlimited;  // where the torque-speed line reaches zero
  double stall_torque = kUnlimited;   // where that line meets zero speed
};

// What a drive is sent. One that runs the PD law itself takes the first three, and any other the last.
struct Command {
  double position = 0, kp = 0, kd = 0, effort = 0;
};

// Pulls a target that lies beyond a limit back to it, as the joint crosses the band before the limit.
inline double protect(double target, double position, const Limits& limits) {
  const double nearing_upper = std::clamp(1 - (limits.upper - position) / limits.band, 0.0, 1.0);
  const double nearing_lower = std::clamp(1 - (position - limits.lower) / limits.band, 0.0, 1.0);
  return target - nearing_upper * std::max(target - limits.upper, 0.0) +
         nearing_lower * std::max(limits.lower - target, 0.0);
}

inline double saturate(double torque, double velocity, const Limits& limits) {
  double least = -limits.effort, most = limits.effort;
  if (std::isfinite(limits.no_load_speed)) {
    const double speed = velocity / limits.no_load_speed;
    least = std::clamp(-limits.stall_torque * (1 + speed), -limits.effort, 0.0);
    most = std::clamp(limits.stall_torque * (1 - speed), 0.0, limits.effort);
  }
  return std::clamp(torque, least, most);
}

// The saturated PD torque, and the target and gains with which a drive would give that torque now.
// The target only ever moves toward the joint, so a late reading cannot make it pull the other way.
inline Command drive(double target, double position, double velocity, double kp, double kd, const Limits& limits) {
  const double asked = (target - position) * kp - kd * velocity;
  Command command{target, kp, kd, saturate(asked, velocity, limits)};
  if (command.effort == asked) return command;
  const double spring = command.effort + kd * velocity;
  if (spring * asked > 0 && kp > 0) {
    command.position = position + spring / kp;
  } else {  // damping alone reaches the limit
    command.position = position;
    if (velocity != 0) command.kd = std::abs(command.effort / velocity);
  }
  return command;
}

}  // namespace pace_controller
