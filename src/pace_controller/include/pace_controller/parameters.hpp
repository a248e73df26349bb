// The names under which the law's settings are parameters, and their checks. No ROS.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "pace_controller/settings.hpp"

namespace pace_controller {

inline constexpr double kFastestJoint = 110;  // rad/s: the natural frequency of a bare motor under its usual kp

// `number(name, fallback)` gives a parameter's value. Throws std::invalid_argument for one that cannot be used.
template <typename Number>
Settings read_settings(const std::string& drive, const std::vector<std::string>& joints, Number number) {
  const auto require = [](bool holds, const std::string& message) {
    if (!holds) throw std::invalid_argument(message);
  };
  const auto read = [&](const std::string& name, double& value) {
    value = number(name, value);
    require(value >= 0, "parameter '" + name + "' must be a number that is not negative");
  };
  const auto found = std::find(kDriveNames.begin(), kDriveNames.end(), drive);
  require(found != kDriveNames.end(), "parameter 'drive' must be effort, gains or position");
  require(!joints.empty() && joints.size() <= kMaxJoints,
          "parameter 'joints' must name 1 to " + std::to_string(kMaxJoints) + " joints");

  Settings settings;
  settings.drive = static_cast<Drive>(found - kDriveNames.begin());
  settings.count = joints.size();
  read("command_timeout", settings.command_timeout);
  read("heartbeat_timeout", settings.heartbeat_timeout);
  read("frozen_timeout", settings.frozen_timeout);
  read("frozen_effort", settings.frozen_effort);
  read("speed_time", settings.speed_time);
  read("tracking_time", settings.tracking_time);
  read("ramp_time", settings.ramp_time);
  for (std::size_t index = 0; index < joints.size(); ++index) {
    const std::string prefix = "settings." + joints[index] + ".";
    require(std::count(joints.begin(), joints.end(), joints[index]) == 1,
            "parameter 'joints' names '" + joints[index] + "' twice");
    JointSettings& joint = settings.joints[index];
    Limits& limits = joint.limits;
    limits.lower = number(prefix + "lower", limits.lower);
    limits.upper = number(prefix + "upper", limits.upper);
    read(prefix + "band", limits.band);
    read(prefix + "effort_limit", limits.effort);
    read(prefix + "no_load_speed", limits.no_load_speed);
    read(prefix + "stall_torque", limits.stall_torque = limits.effort);
    read(prefix + "kp", joint.kp);
    read(prefix + "kd", joint.kd);
    read(prefix + "damping", joint.damping = joint.kd);
    read(prefix + "inertia", joint.inertia = joint.kp / (kFastestJoint * kFastestJoint));
    read(prefix + "velocity_limit", joint.velocity_limit);
    read(prefix + "position_margin", joint.position_margin);
    read(prefix + "tracking_limit", joint.tracking_limit);
    require(limits.lower < limits.upper, "parameter '" + prefix + "lower' must be below upper");
    for (const auto& [name, value] : {std::pair{"effort_limit", limits.effort}, {"kp", joint.kp}, {"band", limits.band},
                                      {"damping", joint.damping}, {"stall_torque", limits.stall_torque},
                                      {"inertia", joint.inertia}, {"position_margin", joint.position_margin}}) {
      require(value > 0 && sane(value), "parameter '" + prefix + name + "' must be set to a positive number");
    }
    require(limits.no_load_speed > 0 && sane(joint.kd), "parameter '" + prefix + "kd' or no_load_speed is impossible");
  }
  return settings;
}

}  // namespace pace_controller
