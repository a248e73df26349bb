// Tells a dead link from a still joint. No ROS.
//
// A coarse encoder on a still joint repeats its reading for as long as it likes, and a noisy one never does. So the
// evidence against a link is how unlikely its run of repeats is, given how much that joint jitters at rest.
#pragma once

#include "pace_controller/settings.hpp"

namespace pace_controller {

class Liveness {
 public:
  void observe(double now, const Reading& reading) {
    if (reading.position != newest_.position || reading.velocity != newest_.velocity) {
      newest_ = reading, changed_at_ = now, surprise_ = 0;
    }
    if (now < due_) return;
    due_ = std::max(due_ + kPeriod, now);
    if (changed_at_ <= sampled_at_) surprise_ -= std::log1p(-unrest_);
    const Step position = position_.step(reading.position), velocity = velocity_.step(reading.velocity);
    const bool jitters = position == Step::jitter || (position == Step::none && velocity == Step::jitter);
    if (position != Step::onward) {
      memory_ = std::min(memory_ + 1, kMemory);
      unrest_ += (kMostUnrest * jitters - unrest_) / memory_;
    }
    sampled_at_ = now;
  }

  // When the reading last differed, in any bit, from the one before.
  double changed_at() const { return changed_at_; }
  // The repeats have a chance of about 1e-2, and of 1e-12.
  bool is_doubtful() const { return surprise_ > 5; }
  bool is_dead() const { return surprise_ > 27; }

 private:
  // Readings are judged at this period, so that a loop that is faster than its link sees few repeats.
  static constexpr double kPeriod = 0.005;
  // Repeats lower the unrest too. That bounds the surprise, so a joint that seldom jitters is never taken for dead.
  static constexpr double kMemory = 100;  // periods
  static constexpr double kMostUnrest = 0.95;

  enum class Step { none, onward, flicker, jitter };

  class Signal {
   public:
    // An encoder on the edge between two counts flickers: it turns back by as much as it came. Noise does not.
    Step step(double value) {
      const double change = value - value_, before = change_;
      value_ = value;
      if (change == 0) return Step::none;
      change_ = change;
      if (change * before >= 0) return Step::onward;
      return std::abs(change + before) > 0.1 * std::abs(change - before) ? Step::jitter : Step::flicker;
    }

   private:
    double value_ = 0, change_ = 0;
  };

  Reading newest_;
  Signal position_, velocity_;
  double changed_at_ = -kUnlimited, sampled_at_ = -kUnlimited, due_ = -kUnlimited;
  double memory_ = kMemory / 4;
  double unrest_ = 0;    // the share of periods at rest in which it jitters
  double surprise_ = 0;  // minus the logarithm of the chance of the present run of repeats
};

}  // namespace pace_controller
