"""PACE's ROS 2 nodes. They only move messages; the logic is in the `pace` library. Nothing here is public API."""
