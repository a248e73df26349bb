// Seeded runs of the law against a simulated joint, each with random faults. Prints how many of each fault
// were seen, and exits with 1 at the first broken promise.
#include <cstdio>
#include <cstdlib>
#include <random>

#include "pace_controller/law.hpp"
#include "pace_controller/target_order.hpp"

using namespace pace_controller;

static long allocations = 0;
void* operator new(std::size_t size) { return ++allocations, std::malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

enum Injected {
  kNone, kClockStep, kSilence, kNoHeartbeat, kPressed, kBadTarget, kBadGain, kBadPosition, kBadVelocity, kFreeze, kShove,
  kKinds
};
// What is wrong from the start. A run with one of these has no other fault.
enum Wiring { kSound, kReversed, kDeadFromStart, kDiesAtRest };

constexpr double kMostTravel = 0.15, kMostSpeed = 5;  // rad and rad/s, of a joint that is wired wrong
constexpr double kCount = 6.2832 / 16384;             // rad, of a 14-bit encoder

static bool broken(unsigned seed, double now, const char* promise) {
  std::printf("seed %u at %.4f s: %s\n", seed, now, promise);
  return true;
}

static bool run(unsigned seed, Drive drive, long* seen) {
  std::mt19937_64 random(seed);
  const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  std::normal_distribution<double> normal;
  const double tick = 1 / uniform(200, 1000), kp = uniform(5, 80), kd = uniform(0.2, 2), most = uniform(3, 60);
  const double inertia = uniform(2, 20) * kd * tick + kp * 4e-4, friction = uniform(0.005, 0.04) * most;
  const double junk[] = {NAN, INFINITY, -INFINITY, 1e300}, slowest = uniform(0.002, 0.03);

  Settings settings;
  settings.drive = drive, settings.count = 1, settings.command_timeout = uniform(0.07, 0.2);
  JointSettings& own = settings.joints[0];
  own.kp = kp, own.kd = kd, own.damping = uniform(1, 2) * kd, own.limits = {-1, 1, 0.05, most};
  own.inertia = uniform(0.2, 1) * inertia;
  if (seed % 3 == 0) own.limits.no_load_speed = uniform(10, 40), own.limits.stall_torque = 2 * most;
  Law law(settings);
  TargetOrder order;

  Wiring wiring = seed % 10 < 3 ? Wiring(1 + seed % 10) : kSound;
  if (wiring == kReversed && drive != Drive::effort) wiring = kSound;
  // One fault, then perhaps a reset and another on top of it. Half of them come while the proofs may still run.
  const auto draw = [&] { return wiring == kSound ? Injected(random() % kKinds) : kNone; };
  const Injected kinds[] = {draw(), draw()};
  const double late = wiring == kDiesAtRest || random() % 2 ? 2 : 0, end = late + 2.5;
  const double starts[] = {late + uniform(0.1, 0.9), late + uniform(1.3, 1.6)};
  const double ends[] = {starts[0] + uniform(0.001, 1), 9};
  const double reset_at = seed % 2 ? late + uniform(1.0, 1.3) : 9, reach = uniform(0.1, 0.5), frequency = uniform(0.5, 3);
  const double step = (random() % 2 ? 1 : -1) * std::exp(uniform(std::log(0.01), std::log(3600)));
  const double origin = uniform(-0.8, 0.8);
  double position = origin, velocity = 0, next_command = uniform(0.02, 0.09), last_command = NAN, last_heartbeat = 0;
  double last_seen = origin;
  bool was_reset = false, was_damping = false, any_injected = wiring != kSound;
  Reading reading{position, 0};

  for (double now = 0; now < end; now += tick) {
    const auto active = [&](Injected kind) {
      return (kinds[0] == kind && now >= starts[0] && now < ends[0]) || (kinds[1] == kind && now >= starts[1]);
    };
    for (int kind = kSilence; kind < kKinds; ++kind) any_injected |= active(Injected(kind));
    const bool dead = wiring == kDeadFromStart || (wiring == kDiesAtRest && now >= starts[0]);
    bool must_damp = active(kPressed) || active(kBadPosition) || active(kBadVelocity);
    const long before = allocations;
    if (!active(kNoHeartbeat)) law.heartbeat(last_heartbeat = now, !active(kPressed));
    // The sender stamps by a wall clock. A step of it is no fault, and must trip nothing.
    const int steps = (kinds[0] == kClockStep && now >= starts[0]) + (kinds[1] == kClockStep && now >= starts[1]);
    if (now >= next_command && !active(kSilence)) {
      const double moving = wiring == kDiesAtRest ? std::max(now - starts[0], 0.0) : now;
      const double wave = reach * std::sin(6.28 * frequency * moving);
      const double wanted = wiring == kDiesAtRest ? origin + 0.3 * std::min(moving, 0.4) : wave;
      if (order.counts(static_cast<std::int64_t>((1e9 + now + steps * step) * 1e9))) {
        const double gain = active(kBadGain) ? (random() % 2 ? -kp : junk[random() % 4]) : kp;
        law.command(now, 0, active(kBadTarget) ? junk[random() % 4] : wanted, gain, kd);
        must_damp |= active(kBadTarget) || active(kBadGain);
        last_command = now;
      }
      next_command = now + uniform(0, slowest);
    }
    if (now >= reset_at && !was_reset && was_damping) {
      law.reset();
      was_reset = true, was_damping = false, last_command = NAN;
      must_damp = active(kPressed) || active(kBadPosition) || active(kBadVelocity);
    }
    // Every other ten seeds have an encoder with half a count of noise, and the rest one that is finer than its noise.
    const double sensed = seed / 10 % 2 ? kCount * std::round(position / kCount + 0.5 * normal(random))
                                        : position + uniform(-1e-4, 1e-4);
    if (!active(kFreeze) && !dead) reading = {sensed, velocity}, last_seen = position;
    Reading given = reading;
    if (active(kBadPosition)) given.position = junk[random() % 4];
    if (active(kBadVelocity)) given.velocity = junk[random() % 4];
    law.update(now, &given);
    if (allocations != before) return broken(seed, now, "it allocated");

    const Command command = law.output(0).command;
    const bool damping = law.state() == State::damping, limp = damping || law.state() == State::holding;
    must_damp |= now - last_command > settings.command_timeout || now - last_heartbeat > settings.heartbeat_timeout;
    must_damp |= std::abs(given.position) > 1.35;
    must_damp |= wiring == kDiesAtRest && now > starts[0] + 0.5 && !was_reset;
    if (!std::isfinite(command.effort + command.position + command.kp + command.kd)) return broken(seed, now, "NaN");
    if (std::abs(command.effort) > most) return broken(seed, now, "the effort is past its limit");
    const bool live = !dead && !active(kFreeze) && !active(kBadPosition) && !active(kBadVelocity);
    const double on_board = command.kp * (command.position - given.position) - command.kd * given.velocity;
    if (drive == Drive::gains && live && std::abs(on_board - command.effort) > 1e-9) {
      return broken(seed, now, "the drive would give another torque");
    }
    if (must_damp && !damping) return broken(seed, now, "it is late to damp");
    if (was_damping && !damping) return broken(seed, now, "it left damping by itself");
    if (limp && (command.kp != 0 || command.effort * given.velocity > 0)) return broken(seed, now, "it pushes unarmed");
    if (damping && !any_injected && std::abs(position) < 1) return broken(seed, now, "it tripped in normal use");
    if ((wiring == kReversed || wiring == kDeadFromStart) && law.output(0).kp > 0) return broken(seed, now, "it stiffened");
    if (damping && !was_damping) ++seen[static_cast<int>(law.fault())];
    was_damping = damping;

    const double torque = drive == Drive::effort ? (wiring == kReversed ? -command.effort : command.effort)
                                                 : command.kp * (command.position - position) - command.kd * velocity;
    const double speed = std::abs(velocity);
    velocity += tick * (torque + (active(kShove) ? 1.5 * most : 0)) / inertia;
    velocity -= std::clamp(velocity, -tick * friction / inertia, tick * friction / inertia);
    position += tick * velocity;

    if (wiring != kSound && (dead || wiring == kReversed)) {
      if (std::abs(position - (dead ? last_seen : origin)) > kMostTravel) return broken(seed, now, "it travelled too far");
      if (std::abs(velocity) > kMostSpeed) return broken(seed, now, "it moved too fast");
    }
    if (limp && live && !active(kShove) && std::abs(velocity) > speed) return broken(seed, now, "it sped up unarmed");
  }
  if (!any_injected && law.fault() == Fault::none && law.output(0).kp != kp) return broken(seed, end, "it never stiffened");
  if (wiring != kSound && !was_damping && !was_reset) return broken(seed, end, "wrong wiring went unnoticed");
  return false;
}

int main(int, char** arguments) {
  const Drive drive = arguments[1][0] == 'e' ? Drive::effort : Drive::gains;
  long seen[kFaultNames.size()] = {};
  for (int seed = 0; seed < std::atoi(arguments[2]); ++seed) {
    if (run(seed, drive, seen)) return 1;
  }
  for (std::size_t fault = 1; fault < kFaultNames.size(); ++fault) std::printf("%s %ld\n", kFaultNames[fault], seen[fault]);
}
