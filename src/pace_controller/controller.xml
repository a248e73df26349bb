<library path="pace_controller">
  <class name="pace_controller/Controller" type="pace_controller::Controller"
         base_class_type="controller_interface::ControllerInterface">
    <description>Joint-limit protection and a PD law, with guards that end in damping.</description>
  </class>
</library>
