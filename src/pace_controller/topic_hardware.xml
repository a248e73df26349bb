<library path="pace_topic_hardware">
  <class name="pace_controller/TopicHardware" type="pace_controller::TopicHardware"
         base_class_type="hardware_interface::SystemInterface">
    <description>PACE's simulated robot, reached over topics.</description>
  </class>
</library>
