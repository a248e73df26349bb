// Stamps that a step of the wall clock cannot move. No ROS.
#pragma once

#include <chrono>
#include <cstdint>

namespace pace_controller {

// In ns: the wall clock's time at this process's first call, and the steady time since.
inline std::int64_t steady_stamp() {
  using namespace std::chrono;
  static const auto origin = system_clock::now().time_since_epoch() - steady_clock::now().time_since_epoch();
  return duration_cast<nanoseconds>(origin + steady_clock::now().time_since_epoch()).count();
}

}  // namespace pace_controller
