// Tells a dead link from a still joint. No ROS.
//
// A quiet encoder on a still joint repeats its reading for as long as it likes, and a noisy one soon changes it. So the
// evidence against a link is how unlikely its run of repeats is, given how often that reading changes at rest.
#pragma once

#include "pace_controller/settings.hpp"

namespace pace_controller {

// Readings are judged at this period, so that a loop that is faster than its link sees few repeats.
inline constexpr double kNoisePeriod = 0.005;
// A reading that stood for so many seconds, and then proved to be alive, is a quiet one.
inline constexpr double kLongSilence = 0.3;

// How often one signal changes while its joint is at rest. It learns from windows of 20 periods.
class RestNoise {
 public:
  static constexpr int kWindow = 20;

  void add(double value) {
    const double step = value - value_, before = step_;
    value_ = value, window_.least = std::min(window_.least, value), window_.most = std::max(window_.most, value);
    if (step == 0 || std::isnan(step)) return;
    step_ = step, ++window_.changes, window_.largest_step = std::max(window_.largest_step, std::abs(step));
    // An encoder on the edge between two counts flickers: it turns back by as much as it came. Noise does not.
    window_.turns += step * before < 0;
    window_.jitters += step * before < 0 && std::abs(step + before) > 0.1 * std::abs(step - before);
  }

  bool changed_in_window() const { return window_.changes > 0; }

  // Noise turns back at most of its steps, and crosses its whole range in one or two. A chirp takes many for both.
  void end_window(bool usable, bool trust_jitter) {
    const bool narrow = window_.most - window_.least <= 2.01 * window_.largest_step;
    if (usable && narrow && 2 * window_.turns + 1 >= window_.changes) {
      windows_ = std::min(windows_ + 1, kMemory);
      change_rate_ += (static_cast<double>(window_.changes) / kWindow - change_rate_) / windows_;
      if (trust_jitter) jitter_rate_ += (static_cast<double>(window_.jitters) / kWindow - jitter_rate_) / windows_;
    }
    window_ = Window();
  }

  void forget_jitter() { jitter_rate_ = 0; }

  // The chance of a change in one period, where the joint rests now.
  double change_rate() const { return change_rate_; }
  // The same in the middle of a count, where it is least. Jitter takes two changes, so it goes by the square.
  double least_change_rate() const { return std::min(change_rate_, 2.5 * std::sqrt(jitter_rate_)); }

 private:
  static constexpr int kMemory = 30;  // windows

  struct Window {
    double least = kUnlimited, most = -kUnlimited, largest_step = 0;
    int changes = 0, turns = 0, jitters = 0;
  };

  Window window_;
  double value_ = kUnknown, step_ = 0, change_rate_ = 0, jitter_rate_ = 0;
  int windows_ = 1;
};

// How long a reading has stood, and how unlikely that is for a live one.
class Silence {
 public:
  // The reading has changed. `change_rate` is the chance that it does so in one period from now on.
  void end(double now, double change_rate) {
    if (!is_dead(now) && now - began_ < kLongSilence) longest_ = std::max(longest_, now - began_);
    began_ = now;
    hazard_ = change_rate < kLeastRate ? 0 : -std::log1p(-std::min(change_rate, kMostRate)) / kNoisePeriod;
  }

  double began() const { return began_; }
  bool is_long_but_credible(double now) const {
    return std::isfinite(began_) && now - began_ > kLongSilence && !is_dead(now);
  }
  // Doubt costs nothing that lasts: a noisy reading ends it by itself, or else is soon dead.
  bool is_doubtful(double now) const { return surprise(now) > 4; }
  // Filtered noise stands for longer than its rate foretells, hence the second test.
  bool is_dead(double now) const { return surprise(now) > 40 && now - began_ > 3 * longest_; }

 private:
  static constexpr double kLeastRate = 0.2, kMostRate = 0.95;

  // Minus the logarithm of the chance of so long a silence.
  double surprise(double now) const { return hazard_ > 0 ? hazard_ * (now - began_) : 0; }

  double began_ = -kUnlimited, longest_ = 0, hazard_ = 0;
};

class JointLiveness {
 public:
  // Returns whether the reading differs, in any bit, from the one before.
  bool observe(double now, const Reading& reading, bool stiff) {
    const bool changed = reading.position != newest_.position || reading.velocity != newest_.velocity;
    if (changed) {
      if (silence_.is_long_but_credible(now)) quiet_ = true, position_.forget_jitter(), velocity_.forget_jitter();
      silence_.end(now, std::max(position_.least_change_rate(), velocity_.least_change_rate()));
      newest_ = reading;
    }
    if (now >= due_) sample(now, stiff);
    return changed;
  }

  const Silence& silence() const { return silence_; }
  double change_rate() const { return std::max(position_.change_rate(), velocity_.change_rate()); }

 private:
  void sample(double now, bool stiff) {
    due_ = std::max(due_ + kNoisePeriod, now);
    position_.add(newest_.position), velocity_.add(newest_.velocity);
    if (++samples_ < RestNoise::kWindow) return;
    // A stiff joint may chatter, and then stop. That must not make a quiet encoder pass for a noisy one.
    const bool trust_jitter = !quiet_ || !stiff, stood = !position_.changed_in_window();
    // A speed that is derived from the position only echoes it.
    velocity_.end_window(stood && stood_before_, trust_jitter), position_.end_window(true, trust_jitter);
    stood_before_ = stood, samples_ = 0;
  }

  Reading newest_{kUnknown, kUnknown};
  RestNoise position_, velocity_;
  Silence silence_;
  double due_ = -kUnlimited;
  int samples_ = 0;
  bool quiet_ = false, stood_before_ = false;
};

// One encoder that stops flickering between two counts proves nothing. But most of them do not stop at one instant.
class Liveness {
 public:
  void observe(double now, const Reading* readings, std::size_t count, bool stiff) {
    bool changed = false;
    std::array<double, kMaxJoints> rates{};
    for (std::size_t index = 0; index < count; ++index) {
      changed |= joints_[index].observe(now, readings[index], stiff);
      rates[index] = joints_[index].change_rate();
    }
    if (!changed) return;
    quiet_ |= heard_ && link_.is_long_but_credible(now);
    heard_ = !are_all_zero(readings, count);
    const auto median = rates.begin() + (count - 1) / 2;
    std::nth_element(rates.begin(), median, rates.begin() + count);
    link_.end(now, quiet_ || count < kLeastWitnesses ? 0 : *median);
  }

  double changed_at(std::size_t joint) const { return joints_[joint].silence().began(); }
  bool is_doubtful(double now, std::size_t joint) const {
    return joints_[joint].silence().is_doubtful(now) || link_.is_doubtful(now);
  }
  bool is_dead(double now, std::size_t joint) const {
    return joints_[joint].silence().is_dead(now) || link_.is_dead(now);
  }

 private:
  static constexpr std::size_t kLeastWitnesses = 4;

  std::array<JointLiveness, kMaxJoints> joints_{};
  Silence link_;  // of all joints together
  bool heard_ = false, quiet_ = false;
};

}  // namespace pace_controller
