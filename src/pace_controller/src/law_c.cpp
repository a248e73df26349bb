// The law as a C library, for the simulated robot where there is no ros2_control, and for tests.
#include <cstdio>

#include "pace_controller/law.hpp"
#include "pace_controller/parameters.hpp"

using namespace pace_controller;

extern "C" {

// Returns null for bad settings, with the reason in `error`.
Law* law_new(const char* drive, const char* const* joints, size_t count, double (*number)(const char*, double),
             char* error, size_t size) {
  try {
    return new Law(read_settings(drive, {joints, joints + count}, [&](const std::string& name, double fallback) {
      return number(name.c_str(), fallback);
    }));
  } catch (const std::invalid_argument& problem) {
    std::snprintf(error, size, "%s", problem.what());
    return nullptr;
  }
}

void law_delete(Law* law) { delete law; }
void law_reset(Law* law) { law->reset(); }
void law_trip(Law* law, bool malformed) { law->trip(malformed ? Fault::bad_command : Fault::stop); }
void law_heartbeat(Law* law, double now, bool run) { law->heartbeat(now, run); }
void law_command(Law* law, double now, size_t joint, double target, double kp, double kd) {
  law->command(now, joint, target, kp, kd);
}
void law_update(Law* law, double now, const Reading* readings, Output* outputs, size_t count) {
  law->update(now, readings);
  for (size_t joint = 0; joint < count; ++joint) outputs[joint] = law->output(joint);
}
bool law_may_run(const Law* law, double now) { return law->may_run(now); }
const char* law_state(const Law* law) { return kStateNames[static_cast<size_t>(law->state())]; }
const char* law_fault(const Law* law) { return kFaultNames[static_cast<size_t>(law->fault())]; }
int law_fault_joint(const Law* law) { return law->fault_joint(); }
int law_moved_joint(const Law* law) { return law->moved_joint(); }

}  // extern "C"
