// Seeded runs of the law against a simulated joint, each with random faults. Prints how many of each fault
// were seen, and exits with 1 at the first broken promise.
#include <cstdio>
#include <cstdlib>
#include <random>

#include "pace_controller/law.hpp"

using namespace pace_controller;

static long allocations = 0;
void* operator new(std::size_t size) { return ++allocations, std::malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

enum Injected { kNone, kSilence, kNoHeartbeat, kPressed, kBadTarget, kBadGain, kBadPosition, kBadVelocity, kFreeze, kShove, kKinds };

static bool broken(unsigned seed, double now, const char* promise) {
  std::printf("seed %u at %.4f s: %s\n", seed, now, promise);
  return true;
}

static bool run(unsigned seed, Drive drive, long* seen) {
  std::mt19937_64 random(seed);
  const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  const double tick = 1 / uniform(200, 1000), kp = uniform(5, 80), kd = uniform(0.2, 2), most = uniform(3, 60);
  const double inertia = uniform(2, 20) * kd * tick + kp * 4e-4, friction = 0.02 * most, slowest = uniform(0.002, 0.06);
  const double junk[] = {NAN, INFINITY, -INFINITY, 1e300};

  Settings settings;
  settings.drive = drive, settings.count = 1, settings.command_timeout = uniform(0.07, 0.2);
  JointSettings& own = settings.joints[0];
  own.kp = kp, own.kd = kd, own.damping = uniform(1, 2) * kd, own.limits = {-1, 1, 0.05, most};
  if (seed % 3 == 0) own.limits.no_load_speed = uniform(10, 40), own.limits.stall_torque = 2 * most;
  Law law(settings);

  // One fault, then perhaps a reset and another on top of it.
  const Injected kinds[] = {Injected(random() % kKinds), Injected(random() % kKinds)};
  const double starts[] = {uniform(0.1, 0.9), uniform(1.3, 1.6)}, ends[] = {starts[0] + uniform(0.001, 1), 9};
  const double reset_at = seed % 2 ? uniform(1.0, 1.3) : 9, reach = uniform(0.1, 0.5), frequency = uniform(0.5, 3);
  double position = uniform(-0.8, 0.8), velocity = 0, next_command = uniform(0.02, 0.09), last_command = NAN;
  double last_heartbeat = 0;
  bool was_reset = false, was_damping = false, any_injected = false;
  Reading reading;

  for (double now = 0; now < 2; now += tick) {
    const auto active = [&](Injected kind) {
      return (kinds[0] == kind && now >= starts[0] && now < ends[0]) || (kinds[1] == kind && now >= starts[1]);
    };
    for (int kind = kSilence; kind < kKinds; ++kind) any_injected |= active(Injected(kind));
    bool must_damp = active(kPressed) || active(kBadPosition) || active(kBadVelocity);
    const long before = allocations;
    if (!active(kNoHeartbeat)) law.heartbeat(last_heartbeat = now, !active(kPressed));
    if (now >= next_command && !active(kSilence)) {
      const double target = active(kBadTarget) ? junk[random() % 4] : reach * std::sin(6.28 * frequency * now);
      law.command(now, 0, target, active(kBadGain) ? (random() % 2 ? -kp : junk[random() % 4]) : kp, kd);
      must_damp |= active(kBadTarget) || active(kBadGain);
      last_command = now, next_command = now + uniform(0, slowest);
    }
    if (now >= reset_at && !was_reset && was_damping) {
      law.reset();
      was_reset = true, was_damping = false, last_command = NAN;
      must_damp = active(kPressed) || active(kBadPosition) || active(kBadVelocity);
    }
    if (!active(kFreeze)) reading = {position + uniform(-1e-4, 1e-4), velocity};
    Reading given = reading;
    if (active(kBadPosition)) given.position = junk[random() % 4];
    if (active(kBadVelocity)) given.velocity = junk[random() % 4];
    law.update(now, &given);
    if (allocations != before) return broken(seed, now, "it allocated");

    const Command command = law.output(0).command;
    const bool damping = law.state() == State::damping;
    must_damp |= now - last_command > settings.command_timeout || now - last_heartbeat > settings.heartbeat_timeout;
    must_damp |= std::abs(given.position) > 1.35;
    if (!std::isfinite(command.effort + command.position + command.kp + command.kd)) return broken(seed, now, "NaN");
    if (std::abs(command.effort) > most) return broken(seed, now, "the effort is past its limit");
    const bool live = !active(kFreeze) && !active(kBadPosition) && !active(kBadVelocity);
    const double on_board = command.kp * (command.position - given.position) - command.kd * given.velocity;
    if (live && std::abs(on_board - command.effort) > 1e-9) return broken(seed, now, "the drive would give another torque");
    if (must_damp && !damping) return broken(seed, now, "it is late to damp");
    if (was_damping && !damping) return broken(seed, now, "it left damping by itself");
    if (damping && (command.kp != 0 || command.effort * given.velocity > 0)) return broken(seed, now, "damping pushes");
    if (damping && !any_injected && std::abs(position) < 1) return broken(seed, now, "it tripped in normal use");
    if (damping && !was_damping) ++seen[static_cast<int>(law.fault())];
    was_damping = damping;

    const double torque = drive == Drive::effort ? command.effort
                                                 : command.kp * (command.position - position) - command.kd * velocity;
    velocity += tick * (torque + (active(kShove) ? 1.5 * most : 0)) / inertia;
    velocity -= std::clamp(velocity, -tick * friction / inertia, tick * friction / inertia);
    position += tick * velocity;
  }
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
