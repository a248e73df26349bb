rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  duration:
    nanoseconds: 10447535864
  files:
  - duration:
      nanoseconds: 10447535864
    message_count: 950
    path: excitation_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798577523882111441
  message_count: 950
  relative_file_paths:
  - excitation_0.mcap
  starting_time:
    nanoseconds_since_epoch: 1798577523882111441
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 1
    topic_metadata:
      name: /pace/info
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
  - message_count: 13
    topic_metadata:
      name: /pace/segment
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
  - message_count: 468
    topic_metadata:
      name: /pace/sample
      offered_qos_profiles: ''
      serialization_format: cdr
      type: pace_msgs/msg/Sample
  - message_count: 468
    topic_metadata:
      name: /imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
  version: 5
