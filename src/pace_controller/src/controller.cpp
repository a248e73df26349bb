// Runs the law in ros2_control's loop. Callbacks and `update` meet only in lock-free queues and atomics.
#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <thread>

#include "controller_interface/controller_interface.hpp"
#include "pace_controller/law.hpp"
#include "pace_controller/parameters.hpp"
#include "pace_controller/steady_stamp.hpp"
#include "pace_controller/target_order.hpp"
#include "pace_msgs/msg/sample.hpp"
#include "pace_msgs/msg/targets.hpp"
#include "pluginlib/class_list_macros.hpp"
#include "realtime_tools/lock_free_queue.hpp"
#include "std_msgs/msg/bool.hpp"
#include "std_srvs/srv/trigger.hpp"

namespace pace_controller {
namespace {

using controller_interface::CallbackReturn;
using controller_interface::InterfaceConfiguration;
using pace_msgs::msg::Sample;
using pace_msgs::msg::Targets;
using std_srvs::srv::Trigger;

constexpr std::size_t kBacklog = 2048;  // samples: two seconds at 1 kHz

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// From the callbacks to the loop.
struct Event {
  enum class Kind { targets, run, emergency_stop, stop, malformed, reset } kind;
  double received = steady_seconds();
  builtin_interfaces::msg::Time stamp = builtin_interfaces::msg::Time();
  std::size_t count = 0;
  struct Target {
    std::size_t joint;
    double position, kp, kd;
  };
  std::array<Target, kMaxJoints> targets{};
};

// From the loop to the publishing thread.
struct Cycle {
  builtin_interfaces::msg::Time stamp, target_stamp;
  std::uint64_t sequence = 0;
  State state = State::holding;
  Fault fault = Fault::none;
  int fault_joint = kNoJoint, moved_joint = kNoJoint;
  bool may_run = false;
  std::array<Reading, kMaxJoints> readings;
  std::array<Output, kMaxJoints> outputs;
};

// A command interface that each joint has, and which part of a Command it takes; null for a constant zero.
struct Channel {
  std::string name;
  double Command::*value;
};

}  // namespace

class Controller : public controller_interface::ControllerInterface {
 public:
  Controller() { sem_init(&waiting_, 0, 0); }
  ~Controller() override {
    stop_publishing();
    sem_destroy(&waiting_);
  }

  CallbackReturn on_init() override { return CallbackReturn::SUCCESS; }

  CallbackReturn on_configure(const rclcpp_lifecycle::State&) override {
    stop_publishing();
    try {
      read_parameters();
    } catch (const std::exception& error) {
      RCLCPP_ERROR(get_node()->get_logger(), "%s", error.what());
      return CallbackReturn::FAILURE;
    }
    const auto node = get_node();
    targets_ = node->create_subscription<Targets>("~/targets", rclcpp::QoS(16).best_effort(),
                                                  [this](const Targets& message) { on_targets(message); });
    heartbeat_ = node->create_subscription<std_msgs::msg::Bool>(
        "pace/heartbeat", rclcpp::QoS(16).best_effort(),
        [this](const std_msgs::msg::Bool& run) { post({run.data ? Event::Kind::run : Event::Kind::emergency_stop}); });
    reset_ = node->create_service<Trigger>(
        "~/reset", [this](Trigger::Request::ConstSharedPtr, Trigger::Response::SharedPtr response) {
          response->success = post({Event::Kind::reset});
          response->message = response->success ? "a fault is cleared unless its cause remains" : "it is not active";
        });
    samples_ = node->create_publisher<Sample>("~/sample", rclcpp::QoS(kBacklog));
    publishing_ = true;
    publisher_ = std::thread([this] { publish_samples(); });
    return CallbackReturn::SUCCESS;
  }

  InterfaceConfiguration command_interface_configuration() const override {
    std::vector<std::string> names;
    for (const auto& channel : channels_) names.push_back(channel.name);
    return of_every_joint(names);
  }

  InterfaceConfiguration state_interface_configuration() const override { return of_every_joint(state_names_); }

  CallbackReturn on_activate(const rclcpp_lifecycle::State&) override {
    while (events_->pop(event_)) {
    }
    law_.emplace(settings_);
    // The plugin sends its own first command from now on, and on some that is a position of zero.
    read_joints();
    for (std::size_t joint = 0; joint < joints_.size() && settings_.drive == Drive::position; ++joint) {
      if (sane(cycle_.readings[joint].position)) continue;
      RCLCPP_ERROR(get_node()->get_logger(), "the position of %s is unknown, so it cannot be held; check that its drive "
                   "is on and reports its encoder", joints_[joint].c_str());
      return CallbackReturn::FAILURE;
    }
    command_joints(law_time());
    active_ = true;
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_deactivate(const rclcpp_lifecycle::State&) override { return leave_damped(); }
  CallbackReturn on_error(const rclcpp_lifecycle::State&) override { return leave_damped(); }
  CallbackReturn on_shutdown(const rclcpp_lifecycle::State&) override {
    leave_damped();
    stop_publishing();
    return CallbackReturn::SUCCESS;
  }

  controller_interface::return_type update(const rclcpp::Time& time, const rclcpp::Duration&) override {
    updating_ = true;
    loop_thread_ = std::this_thread::get_id();
    if (active_) run_cycle(time);
    updating_ = false;
    // An error would make the manager deactivate this controller, and with it the damping.
    return controller_interface::return_type::OK;
  }

 private:
  void read_parameters() {
    const auto interface = [this](const std::string& role) {
      return auto_declare<std::string>("interfaces." + role, role);
    };
    joints_ = auto_declare<std::vector<std::string>>("joints", {});
    const auto drive = auto_declare<std::string>("drive", "");
    lockstep_ = auto_declare<bool>("lockstep", false);
    simulated_time_ = auto_declare<bool>("use_sim_time", false);
    settings_ = read_settings(drive, joints_, [this](const std::string& name, double fallback) {
      // People write 25 for 25.0, so a parameter may be of either type.
      rcl_interfaces::msg::ParameterDescriptor any_type;
      any_type.dynamic_typing = true;
      if (!get_node()->has_parameter(name)) get_node()->declare_parameter(name, rclcpp::ParameterValue(), any_type);
      rclcpp::Parameter value;
      if (!get_node()->get_parameter(name, value)) return fallback;
      return value.get_type() == rclcpp::PARAMETER_INTEGER ? static_cast<double>(value.as_int()) : value.as_double();
    });
    state_names_ = {interface("position"), interface("velocity")};
    if (settings_.drive == Drive::position) state_names_.pop_back();  // the law takes its speed from the positions
    channels_ = {{interface("position"), &Command::position}};
    if (settings_.drive == Drive::effort) channels_ = {{interface("effort"), &Command::effort}};
    if (settings_.drive == Drive::gains) {
      // First, so that the stiffness is gone whatever becomes of the other writes.
      channels_.insert(channels_.begin(), {interface("kp"), &Command::kp});
      channels_.push_back({interface("kd"), &Command::kd});
    }
    const auto usual = settings_.drive == Drive::gains ? std::vector<std::string>{"velocity", "effort"}
                                                       : std::vector<std::string>{};
    for (const auto& name : auto_declare<std::vector<std::string>>("interfaces.zeroed", usual)) {
      if (!name.empty()) channels_.push_back({name, nullptr});  // a parameter file cannot hold an empty list
    }
  }

  InterfaceConfiguration of_every_joint(const std::vector<std::string>& names) const {
    InterfaceConfiguration configuration{controller_interface::interface_configuration_type::INDIVIDUAL};
    for (const auto& joint : joints_) {
      for (const auto& name : names) configuration.names.push_back(joint + "/" + name);
    }
    return configuration;
  }

  // Every callback is in the node's default group, so only one of them runs at a time.
  bool post(const Event& event) {
    if (!active_) return false;
    if (events_->push(event)) return true;
    overflowed_ = true;
    return false;
  }

  void on_targets(const Targets& message) {
    if (message.stop) return void(post({Event::Kind::stop}));
    const auto stamp = std::int64_t{message.header.stamp.sec} * 1'000'000'000 + message.header.stamp.nanosec;
    Event event{Event::Kind::targets};
    if (!order_.counts(stamp)) return;

    event.stamp = message.header.stamp;
    event.count = message.name.size();
    const auto fits = [&](const std::vector<double>& gains) { return gains.empty() || gains.size() == event.count; };
    bool whole = event.count > 0 && event.count <= joints_.size() && message.position.size() == event.count &&
                 fits(message.kp) && fits(message.kd);
    for (std::size_t at = 0; whole && at < event.count; ++at) {
      const std::size_t joint = std::find(joints_.begin(), joints_.end(), message.name[at]) - joints_.begin();
      whole = joint < joints_.size() && std::count(message.name.begin(), message.name.end(), message.name[at]) == 1;
      if (!whole) break;
      const JointSettings& own = settings_.joints[joint];
      event.targets[at] = {joint, message.position[at], message.kp.empty() ? own.kp : message.kp[at],
                           message.kd.empty() ? own.kd : message.kd[at]};
    }
    post(whole ? event : Event{Event::Kind::malformed});
  }

  void apply(const Event& event, double received) {
    switch (event.kind) {
      case Event::Kind::targets:
        cycle_.target_stamp = event.stamp;
        for (std::size_t at = 0; at < event.count; ++at) {
          const auto& target = event.targets[at];
          law_->command(received, target.joint, target.position, target.kp, target.kd);
        }
        return;
      case Event::Kind::run:
      case Event::Kind::emergency_stop:
        return law_->heartbeat(received, event.kind == Event::Kind::run);
      case Event::Kind::stop:
        return law_->trip(Fault::stop);
      case Event::Kind::malformed:
        return law_->trip(Fault::bad_command);
      case Event::Kind::reset:
        if (law_->state() == State::damping) law_->reset();
        return;
    }
  }

  void run_cycle(const rclcpp::Time& time) {
    while (events_->pop(event_)) apply(event_, lockstep_ ? law_time() : event_.received);
    if (overflowed_.exchange(false)) law_->trip(Fault::bad_command);  // what was dropped may have been a stop
    read_joints();
    const double now = law_time();
    command_joints(now);
    cycle_.stamp = simulated_time_ ? time : rclcpp::Time(steady_stamp());
    cycle_.state = law_->state(), cycle_.fault = law_->fault();
    cycle_.fault_joint = law_->fault_joint(), cycle_.moved_joint = law_->moved_joint();
    cycle_.may_run = law_->may_run(now);
    ++cycle_.sequence;
    if (cycles_->push(cycle_)) sem_post(&waiting_);
  }

  double law_time() const {
    return lockstep_ ? static_cast<double>(cycle_.sequence) / get_update_rate() : steady_seconds();
  }

  void read_joints() {
    for (std::size_t joint = 0; joint < joints_.size(); ++joint) {
      // A value that the hardware is just writing keeps its last reading. If that lasts, the state is frozen.
      Reading& reading = cycle_.readings[joint];
      const std::size_t first = state_names_.size() * joint;
      reading.position = state_interfaces_[first].get_optional().value_or(reading.position);
      if (state_names_.size() > 1) reading.velocity = state_interfaces_[first + 1].get_optional().value_or(reading.velocity);
    }
  }

  void command_joints(double now) {
    law_->update(now, cycle_.readings.data());
    for (std::size_t joint = 0; joint < joints_.size(); ++joint) {
      cycle_.outputs[joint] = law_->output(joint);
      if (!write(joint, cycle_.outputs[joint].command)) law_->trip(Fault::interface, static_cast<int>(joint));
    }
  }

  bool write(std::size_t joint, const Command& command) {
    bool written = true;
    for (std::size_t at = 0; at < channels_.size(); ++at) {
      const double value = channels_[at].value ? command.*channels_[at].value : 0.0;
      if (!std::isfinite(value)) continue;  // no position is known yet
      try {
        written &= command_interfaces_[joint * channels_.size() + at].set_value(value);
      } catch (const std::exception&) {  // with enforce_command_limits, once the joint is outside its range
        written = false;
      }
    }
    return written;
  }

  CallbackReturn leave_damped() {
    if (!active_.exchange(false) || command_interfaces_.empty()) return CallbackReturn::SUCCESS;
    // On Ctrl-C this runs beside the loop, and the hardware is shut down as soon as it returns.
    const bool beside_loop = loop_thread_ != std::this_thread::get_id();
    while (beside_loop && updating_) std::this_thread::yield();
    for (std::size_t joint = 0; joint < joints_.size(); ++joint) write(joint, law_->parting(joint));
    if (beside_loop) std::this_thread::sleep_for(std::chrono::duration<double>(0.01 + 4.0 / get_update_rate()));
    return CallbackReturn::SUCCESS;
  }

  void publish_samples() {
    Sample message;
    message.name = joints_;
    message.rate = get_update_rate();
    message.drive = kDriveNames[static_cast<std::size_t>(settings_.drive)];
    const auto fields = {&message.position, &message.velocity, &message.requested, &message.target,
                         &message.command,  &message.effort,   &message.kp,        &message.kd,
                         &message.speed_ratio};
    for (auto* field : fields) field->resize(joints_.size());
    const auto cycle = std::make_unique<Cycle>();
    while (publishing_) {
      if (sem_wait(&waiting_) != 0 || !cycles_->pop(*cycle)) continue;
      const bool tripped = cycle->fault != Fault::none && message.fault.empty();
      message.header.stamp = cycle->stamp, message.target_stamp = cycle->target_stamp;
      message.sequence = cycle->sequence, message.may_run = cycle->may_run;
      message.state = kStateNames[static_cast<std::size_t>(cycle->state)];
      message.fault = kFaultNames[static_cast<std::size_t>(cycle->fault)];
      message.fault_joint = cycle->fault_joint == kNoJoint ? "" : joints_[cycle->fault_joint];
      message.moved_joint = cycle->moved_joint == kNoJoint ? "" : joints_[cycle->moved_joint];
      for (std::size_t joint = 0; joint < joints_.size(); ++joint) {
        const Output& out = cycle->outputs[joint];
        message.position[joint] = cycle->readings[joint].position;
        message.velocity[joint] = out.velocity;
        message.requested[joint] = out.requested, message.target[joint] = out.target;
        message.command[joint] = settings_.drive == Drive::effort ? out.command.effort : out.command.position;
        message.effort[joint] = out.command.effort;
        message.kp[joint] = out.kp, message.kd[joint] = out.kd, message.speed_ratio[joint] = out.speed_ratio;
      }
      if (tripped) {
        RCLCPP_WARN(get_node()->get_logger(), "damping until reset: %s %s", message.fault.c_str(),
                    message.fault_joint.c_str());
      }
      try {
        samples_->publish(message);
      } catch (const rclcpp::exceptions::RCLError&) {  // the gap in the sequence shows it
      }
    }
  }

  void stop_publishing() {
    publishing_ = false;
    sem_post(&waiting_);
    if (publisher_.joinable()) publisher_.join();
  }

  std::vector<std::string> joints_, state_names_;
  std::vector<Channel> channels_;
  Settings settings_;
  bool lockstep_ = false;  // the hardware is a simulation that takes one step for each cycle, so cycles are the time
  bool simulated_time_ = false;

  // The loop's own.
  std::optional<Law> law_;
  Event event_{};
  Cycle cycle_;

  // The callbacks' own.
  TargetOrder order_;

  using Events = realtime_tools::LockFreeSPSCQueue<Event, 512>;
  using Cycles = realtime_tools::LockFreeSPSCQueue<Cycle, kBacklog>;
  std::unique_ptr<Events> events_ = std::make_unique<Events>();
  std::unique_ptr<Cycles> cycles_ = std::make_unique<Cycles>();
  std::atomic<bool> active_{false}, updating_{false}, overflowed_{false}, publishing_{false};
  std::atomic<std::thread::id> loop_thread_{};
  sem_t waiting_;
  std::thread publisher_;

  rclcpp::Subscription<Targets>::SharedPtr targets_;
  rclcpp::Subscription<std_msgs::msg::Bool>::SharedPtr heartbeat_;
  rclcpp::Service<Trigger>::SharedPtr reset_;
  rclcpp::Publisher<Sample>::SharedPtr samples_;
};

}  // namespace pace_controller

PLUGINLIB_EXPORT_CLASS(pace_controller::Controller, controller_interface::ControllerInterface)
