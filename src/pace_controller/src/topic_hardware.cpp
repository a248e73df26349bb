// A hardware plugin that reaches the simulated robot over topics. In lockstep the robot steps once for each cycle.
// Otherwise it keeps its own time, and a command carries the stamp of the state that it answers.
// It waits and allocates in the loop, so it is not for real hardware.
#include <algorithm>
#include <chrono>
#include <limits>

#include "hardware_interface/system_interface.hpp"
#include "pace_controller/steady_stamp.hpp"
#include "pace_msgs/msg/drive_command.hpp"
#include "pluginlib/class_list_macros.hpp"
#include "rclcpp/rclcpp.hpp"
#include "sensor_msgs/msg/joint_state.hpp"

namespace pace_controller {

using hardware_interface::CallbackReturn;
using hardware_interface::return_type;
using pace_msgs::msg::DriveCommand;
using sensor_msgs::msg::JointState;
using namespace std::chrono_literals;

// Longer than the simulator waits for a node, in which time it does not answer.
constexpr std::chrono::milliseconds kPatience = 8s;

class TopicHardware : public hardware_interface::SystemInterface {
 public:
  CallbackReturn on_configure(const rclcpp_lifecycle::State&) override {
    const auto given = info_.hardware_parameters.find("simulator");
    simulator_ = given == info_.hardware_parameters.end() ? "/pace_sim/simulator" : given->second;
    const auto lockstep = info_.hardware_parameters.find("lockstep");
    lockstep_ = lockstep == info_.hardware_parameters.end() || lockstep->second != "false";
    starts_at_zero_ = info_.hardware_parameters.count("position_starts_at_zero") > 0;
    const auto options = rclcpp::NodeOptions().use_global_arguments(false).start_parameter_services(false);
    node_ = std::make_shared<rclcpp::Node>("hardware", simulator_, options);
    const auto quality = lockstep_ ? rclcpp::QoS(10) : rclcpp::QoS(1).best_effort();
    commands_ = node_->create_publisher<DriveCommand>("command", quality);
    states_ = node_->create_subscription<JointState>("state", quality, [](const JointState&) {});
    waiting_ = std::make_unique<rclcpp::WaitSet>();
    waiting_->add_subscription(states_);
    command_.name.clear();
    for (const auto& joint : info_.joints) command_.name.push_back(joint.name);
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_activate(const rclcpp_lifecycle::State&) override {
    for (int attempt = 0; attempt < 300 && rclcpp::ok(); ++attempt) {
      send();
      if (receive(200ms)) return CallbackReturn::SUCCESS;
    }
    RCLCPP_ERROR(get_logger(), "the simulated robot %s does not answer; start it first", simulator_.c_str());
    return CallbackReturn::ERROR;
  }

  // As ODrive's plugin does, it sends a position of zero from the moment that a controller claims it.
  return_type perform_command_mode_switch(const std::vector<std::string>& started,
                                          const std::vector<std::string>&) override {
    for (const auto& joint : command_.name) {
      const std::string name = joint + "/position";
      if (starts_at_zero_ && std::count(started.begin(), started.end(), name)) set_command(name, 0.0);
    }
    return return_type::OK;
  }

  // With no answer the last state stands, which is how a real plugin's failure looks to a controller.
  return_type read(const rclcpp::Time&, const rclcpp::Duration&) override {
    if (!lockstep_) {
      take_states();
    } else if (awaited_) {
      receive(answering_ ? kPatience : 1ms);
    }
    return return_type::OK;
  }

  return_type write(const rclcpp::Time&, const rclcpp::Duration&) override {
    send();
    return return_type::OK;
  }

 private:
  void send() {
    for (const auto& [interface, values] : {std::pair{"/position", &command_.position}, {"/effort", &command_.effort},
                                            {"/kp", &command_.kp}, {"/kd", &command_.kd}}) {
      values->clear();
      for (const auto& joint : command_.name) {
        const std::string name = joint + interface;
        values->push_back(has_command(name) ? get_command<double>(name) : std::numeric_limits<double>::quiet_NaN());
      }
    }
    if (lockstep_) command_.header.stamp = rclcpp::Time(steady_stamp());
    commands_->publish(command_);
    awaited_ = true;
  }

  bool receive(std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (awaited_ && rclcpp::ok() && std::chrono::steady_clock::now() < deadline) {
      if (waiting_->wait(std::min(patience, 20ms)).kind() == rclcpp::WaitResultKind::Ready) take_states();
    }
    return answering_ = !awaited_;
  }

  void take_states() {
    rclcpp::MessageInfo about;
    JointState state;
    while (states_->take(state, about)) {
      take_over(state);
      if (!lockstep_) command_.header.stamp = state.header.stamp;
      awaited_ = answering_ && state.header.stamp != command_.header.stamp;
    }
  }

  void take_over(const JointState& state) {
    for (const auto& [interface, values] :
         {std::pair{"/position", &state.position}, {"/velocity", &state.velocity}, {"/effort", &state.effort}}) {
      for (std::size_t at = 0; at < std::min(state.name.size(), values->size()); ++at) {
        if (const std::string name = state.name[at] + interface; has_state(name)) set_state(name, (*values)[at]);
      }
    }
  }

  std::string simulator_;
  DriveCommand command_;
  bool lockstep_ = true, starts_at_zero_ = false, awaited_ = false, answering_ = false;
  rclcpp::Node::SharedPtr node_;
  rclcpp::Publisher<DriveCommand>::SharedPtr commands_;
  rclcpp::Subscription<JointState>::SharedPtr states_;
  std::unique_ptr<rclcpp::WaitSet> waiting_;
};

}  // namespace pace_controller

PLUGINLIB_EXPORT_CLASS(pace_controller::TopicHardware, hardware_interface::SystemInterface)
