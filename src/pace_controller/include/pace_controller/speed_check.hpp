// Checks a joint's reported speed against its position: over any interval, the two must tell the same distance. No ROS.
#pragma once

#include "pace_controller/settings.hpp"

namespace pace_controller {

// A joint's two odometers. Distances are in radians, or in what stands in for them on a sliding joint.
struct Odometers {
  double position = 0, smoothed = 0;
  double integral = 0;  // of the reported speed
  double variance = 0;  // that white noise on the speed would give the integral
};

// How far a joint went between two instants.
struct Travel {
  Travel() = default;
  Travel(const Odometers& from, const Odometers& to)
      : by_position(to.position - from.position),
        by_speed(to.integral - from.integral),
        noise(std::sqrt(to.variance - from.variance)) {}

  // By whichever sensor says more, beyond its noise.
  double furthest(double most_noise = kUnlimited) const {
    return std::abs(by_speed) > std::max(std::abs(by_position), 5 * std::min(noise, most_noise)) ? by_speed : by_position;
  }
  double ratio() const { return by_speed / by_position; }
  // One short interval allows only a coarse test, since a filtered speed lags.
  bool disagrees(double most_noise) const {
    return !(ratio() > 1.0 / 3 && ratio() < 3) && std::abs(by_speed - by_position) > 3 * std::min(noise, most_noise);
  }

  double by_position = 0, by_speed = 0, noise = 0;
};

class SpeedCheck {
 public:
  // The ratios that a healthy sensor has, with its filter and its scale error.
  static constexpr double kLeastRatio = 0.4, kMostRatio = 2.5;

  void observe(double now, const Reading& reading, double radian) {
    const double position = reading.position / radian, speed = reading.velocity / radian;
    if (std::isnan(observed_at_)) {
      odometers_.position = position, speed_ = speed, observed_at_ = speed_changed_at_ = moved_at_ = window_at_ = now;
      window_ = previous_window_ = odometers_;
    }
    const bool was_stale = now - std::max(moved_at_, speed_changed_at_) > 2 * kLongestUpdate;
    const double elapsed = now - observed_at_, step = position - odometers_.position;
    slope_ += (step * radian - elapsed * slope_) / std::max(kSlopeMemory, elapsed);
    odometers_.smoothed = position - kSlopeMemory * slope_ / radian;
    odometers_.position = position, odometers_.integral += elapsed * (speed + speed_) / 2;
    if (step != 0) moved_at_ = now, unseen_ = fastest_unseen_ = 0;
    if (speed != speed_) {
      const double held = std::min(now - speed_changed_at_, kLongestUpdate);
      odometers_.variance += std::pow((speed - speed_) * held, 2) / 2;
      if (step == 0) unseen_ += held * (speed - unseen_ / kUnseenMemory);
      fastest_unseen_ = std::max(fastest_unseen_, std::abs(speed)), speed_changed_at_ = now;
    }
    observed_at_ = now, speed_ = speed;
    // The last speed before a gap in the readings says nothing of the way that the joint went in it.
    was_stale ? open_window(now) : close_window(now);
  }

  const Odometers& odometers() const { return odometers_; }
  // The position's rate of change, smoothed.
  double slope() const { return slope_; }
  // Over the last window or two.
  Travel recent() const { return {previous_window_, odometers_}; }

  // The reported speed over the position's rate of change. NaN until the joint has moved enough to tell.
  double ratio() const {
    if (windows_ < kLeastWindows) return kUnknown;
    const bool opposed = product_ < kOpposed * std::sqrt(by_speed_ * by_position_);
    return std::min(std::sqrt(by_speed_ / by_position_), kAbsurd) * (opposed ? -1 : 1);
  }
  bool is_wrong() const { return ratio() < kLeastRatio || ratio() > kMostRatio; }

  // The position stands bit for bit, and the speed says that the joint goes on, as the fading tail of a filter does not.
  bool position_is_stuck(double now, double patience) const {
    const bool goes_on = std::abs(unseen_) > kMostUnseen && std::abs(speed_) > fastest_unseen_ / 2;
    return now - moved_at_ > patience && (goes_on || ratio() == kAbsurd);
  }

  // Of a reading that is frozen: whether its speed went on after its position had stopped.
  bool only_speed_moves(double now, double patience) const {
    return position_is_stuck(now, patience) || (speed_changed_at_ - moved_at_ > patience && std::abs(speed_) > 0.2);
  }

  // Replaces the evidence by a travel that has settled the question.
  void conclude(const Travel& travel) {
    windows_ = 0, weigh(travel), windows_ = kMemory;
  }

 private:
  static constexpr double kShortestWindow = 0.025, kLongestWindow = 0.25;  // s
  static constexpr double kLeastTravel = 0.03, kMostUnseen = 0.1;          // rad
  static constexpr double kSlopeMemory = 0.01, kUnseenMemory = 0.2, kLongestUpdate = 0.02;  // s
  static constexpr double kOpposed = -0.3;  // a correlation; a speed that lags a quarter of a cycle has none
  static constexpr int kLeastWindows = 6, kMemory = 32;

  // A window in which the joint hardly moved is dropped, so that a bias on the speed does not add up.
  void close_window(double now) {
    if (now - window_at_ < kShortestWindow) return;
    const Travel travel(window_, odometers_);
    // By either sensor alike, or a speed that lags would seem too small.
    const double distance = std::max(std::abs(travel.by_position), std::abs(travel.by_speed));
    const bool moved = distance > std::max(kLeastTravel, 5 * travel.noise);
    if (moved) weigh(travel);
    if (moved || now - window_at_ > kLongestWindow) open_window(now);
  }

  void open_window(double now) { previous_window_ = window_, window_ = odometers_, window_at_ = now; }

  // Each window counts the same, so that one impact or glitch cannot outvote the others.
  void weigh(const Travel& travel) {
    const double size = std::hypot(travel.by_position, travel.by_speed);
    const double x = travel.by_position / size, y = travel.by_speed / size;
    windows_ = std::min(windows_ + 1, kMemory);
    by_position_ += (x * x - by_position_) / windows_, by_speed_ += (y * y - by_speed_) / windows_;
    product_ += (x * y - product_) / windows_;
  }

  Odometers odometers_, window_, previous_window_;
  double observed_at_ = kUnknown, speed_changed_at_ = 0, moved_at_ = 0, window_at_ = 0;
  double speed_ = 0, slope_ = 0;
  double unseen_ = 0, fastest_unseen_ = 0;  // the recent travel, and the top speed, since the position last changed
  double by_position_ = 0, by_speed_ = 0, product_ = 0;  // the windows' second moments
  int windows_ = 0;
};

}  // namespace pace_controller
