// Seeded runs of the law against two simulated joints, through sensors as real drives have them. Most runs are healthy,
// and must trip nothing. The others are wired wrong, and must be refused by name before a joint has gone far.
// Prints how many of each were run, and exits with 1 at the first broken promise.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <random>

#include "pace_controller/law.hpp"

using namespace pace_controller;

enum Wiring { kSound, kSwapped, kPositionStuck, kSpeedReversed, kSpeedZero, kSpeedInDegrees, kWirings };
constexpr const char* kWiringNames[] = {"sound", "swapped", "position_stuck", "speed_reversed", "speed_zero", "degrees"};
constexpr double kMostTravel = 0.25, kMostSpeed = 5;  // rad and rad/s, of any joint of a robot that is wired wrong

struct Joint {
  double inertia, friction, origin, position, velocity = 0;
  std::deque<double> counted{};
};

static bool broken(unsigned seed, double now, const char* promise, const Law& law) {
  std::printf("seed %u at %.4f s: %s (%s)\n", seed, now, promise, kFaultNames[static_cast<int>(law.fault())]);
  return true;
}

static bool is_named(Wiring wiring, const Law& law, int wrong) {
  const bool by_taps = law.fault() == Fault::frozen && law.moved_joint() == 1 - law.fault_joint();
  if (wiring == kSwapped) return by_taps || (law.fault() == Fault::direction && law.moved_joint() == 1 - law.fault_joint());
  // A speed in degrees ends a push before a coarse encoder has counted, which looks the same as a stuck position.
  const bool stands = law.fault() == Fault::frozen && (law.moved_joint() == wrong || wiring == kPositionStuck);
  const bool speed = law.fault() == Fault::velocity && wiring != kPositionStuck;
  return law.fault_joint() == wrong && (speed || (stands && (wiring == kPositionStuck || wiring == kSpeedInDegrees)));
}

static bool run(unsigned seed, Drive drive, long* seen) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  const auto spread = [&](double low, double high) { return std::exp(uniform(std::log(low), std::log(high))); };
  const Wiring wiring = drive == Drive::effort && seed % 2 ? Wiring(1 + seed / 2 % (kWirings - 1)) : kSound;
  const int wrong = random() % 2;

  const double tick = 1 / uniform(250, 1000), kp = uniform(10, 80), kd = uniform(0.3, 2), most = uniform(5, 60);
  const double count = 6.2832 / (random() % 2 ? 4096 : 16384), noise = random() % 2 ? 0 : spread(0.1, 1.5);
  // A drive differences its position over enough time to keep the speed's noise under 0.4 rad/s.
  const int span = random() % 2 ? 0 : std::ceil(std::max(uniform(0.002, 0.008), 3.5 * noise * count) / tick);
  const double speed_noise = noise > 0 ? uniform(0, 0.1) : 0, speed_step = spread(0.004, 0.03);
  const double state_period = random() % 2 ? 0 : uniform(0.002, 0.01), jitter = uniform(0, 0.4) * tick;
  const double lag = tick + state_period + span * tick / 2;

  Settings settings;
  settings.drive = drive, settings.count = 2;
  Joint joints[2];
  for (int index = 0; index < 2; ++index) {
    // Heavy enough for its loop to be stable, as the preview demands.
    const double inertia = uniform(2, 6) * kd * lag + kp * 4e-4 + 1e-4 * most, origin = uniform(-0.5, 0.5);
    joints[index] = {inertia, std::min(uniform(0.005, 0.04) * most, 0.05 * kp), origin, origin};
    JointSettings& own = settings.joints[index];
    own.kp = kp, own.kd = own.damping = kd, own.limits = {-2, 2, 0.05, most}, own.inertia = uniform(0.2, 1) * inertia;
  }
  Law law(settings);

  // At rest, a slow wave in which the joints stick, a chirp, and at rest again.
  const double reach = std::min(uniform(0.05, 0.2), 0.3 * most / kp), armed_at = uniform(0.02, 1);
  const auto wave = [](double t) {
    return t < 1 || t > 7 ? 0 : t < 4 ? std::sin(2.094 * (t - 1)) : std::sin(6.2832 * (t - 4) * (t - 4));
  };
  double stiff_at = kUnlimited, read_at = -1, setpoints[2] = {0, 0};
  Reading readings[2];
  for (double time = 0; time < std::min(stiff_at + 9, 40.0); time += tick) {
    const double now = 1 + time + uniform(-jitter, jitter);
    const bool news = time - read_at >= state_period;
    for (int index = 0; index < 2; ++index) {
      Joint& joint = joints[index];
      joint.counted.push_back(count * std::round(joint.position / count + noise * normal(random)));
      if (static_cast<int>(joint.counted.size()) > span + 1) joint.counted.pop_front();
      if (!news) continue;
      const double measured = speed_step * std::round((joint.velocity + speed_noise * normal(random)) / speed_step);
      Reading& reading = readings[index];
      reading = {joint.counted.back(), span ? (joint.counted.back() - joint.counted.front()) / (span * tick) : measured};
      if (index != wrong) continue;
      if (wiring == kPositionStuck) reading.position = joint.origin;
      reading.velocity *= wiring == kSpeedReversed ? -1 : wiring == kSpeedZero ? 0 : wiring == kSpeedInDegrees ? 57.3 : 1;
    }
    if (news) read_at = time;
    law.heartbeat(now, true);
    for (int index = 0; index < 2 && time > armed_at; ++index) {
      law.command(now, index, joints[index].origin + reach * wave(time - stiff_at), kp, kd);
    }
    law.update(now, readings);
    if (law.state() == State::following && time > armed_at + tick) stiff_at = std::min(stiff_at, time);

    for (int index = 0; index < 2; ++index) {
      Joint& joint = joints[index];
      const Command command = law.output(wiring == kSwapped ? 1 - index : index).command;
      if (std::isfinite(command.position)) setpoints[index] = command.position;  // a plugin may start at zero
      const double on_board = command.kp * (setpoints[index] - joint.position) - command.kd * joint.velocity;
      joint.velocity += tick * (drive == Drive::effort ? command.effort : on_board) / joint.inertia;
      const double grip = tick * joint.friction / joint.inertia;
      joint.velocity -= std::clamp(joint.velocity, -grip, grip);
      joint.position += tick * joint.velocity;
      if (wiring == kSound && time > stiff_at) continue;
      if (std::abs(joint.position - joint.origin) > kMostTravel) return broken(seed, time, "it travelled too far", law);
      if (std::abs(joint.velocity) > kMostSpeed) return broken(seed, time, "it moved too fast", law);
    }
    if (wiring == kSound && law.fault() != Fault::none) return broken(seed, time, "it tripped in normal use", law);
    const double ratio = law.output(wrong).speed_ratio;
    const bool doubted = ratio < SpeedCheck::kLeastRatio || ratio > SpeedCheck::kMostRatio;
    if (wiring == kSound && doubted) return broken(seed, time, "it doubts a healthy speed", law);
    if (wiring != kSound && time > stiff_at) return broken(seed, time, "it stiffened", law);
    if (law.fault() != Fault::none && joints[0].velocity == 0 && joints[1].velocity == 0) break;
  }
  if (wiring == kSound && std::isinf(stiff_at)) return broken(seed, 40, "it never stiffened", law);
  if (wiring != kSound && !is_named(wiring, law, wrong)) return broken(seed, 40, "it named another mistake", law);
  ++seen[wiring];
  return false;
}

int main(int, char** arguments) {
  const Drive drive = arguments[1][0] == 'e' ? Drive::effort : arguments[1][0] == 'g' ? Drive::gains : Drive::position;
  long seen[kWirings] = {};
  for (int seed = 0; seed < std::atoi(arguments[2]); ++seed) {
    if (run(seed, drive, seen)) return 1;
  }
  for (int wiring = 0; wiring < kWirings; ++wiring) std::printf("%s %ld\n", kWiringNames[wiring], seen[wiring]);
}
