// Which targets are news, by their stamps. No ROS.
#pragma once

#include <cstdint>
#include <utility>

namespace pace_controller {

class TargetOrder {
 public:
  // Against the last stamp, and not the newest ever: a sender whose clock is set back loses one message, and no more.
  bool counts(std::int64_t stamp) { return stamp > std::exchange(last_, stamp) || stamp == 0; }

 private:
  std::int64_t last_ = 0;
};

}  // namespace pace_controller
