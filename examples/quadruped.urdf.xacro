<?xml version="1.0"?>
<!-- A made-up quadruped of 12 kg, for docs/tutorial-walking.md. -->
<robot name="quadruped" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="box_link" params="name mass x y z drop:=0">
    <link name="${name}">
      <inertial>
        <origin xyz="0 0 ${-drop}"/>
        <mass value="${mass}"/>
        <inertia ixx="${mass * (y*y + z*z) / 12}" iyy="${mass * (x*x + z*z) / 12}" izz="${mass * (x*x + y*y) / 12}"
                 ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <collision>
        <origin xyz="0 0 ${-drop}"/>
        <geometry><box size="${x} ${y} ${z}"/></geometry>
      </collision>
    </link>
  </xacro:macro>

  <xacro:macro name="hinge" params="name parent xyz axis lower upper">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${name}_link"/>
      <origin xyz="${xyz}"/>
      <axis xyz="${axis}"/>
      <limit lower="${lower}" upper="${upper}" effort="25" velocity="30"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="leg" params="leg front left">
    <xacro:hinge name="${leg}_hip" parent="trunk" xyz="${0.2 * front} ${0.06 * left} 0" axis="1 0 0" lower="-0.8" upper="0.8"/>
    <xacro:box_link name="${leg}_hip_link" mass="0.6" x="0.06" y="0.06" z="0.06"/>
    <xacro:hinge name="${leg}_thigh" parent="${leg}_hip_link" xyz="0 ${0.08 * left} 0" axis="0 1 0" lower="-1" upper="2.5"/>
    <xacro:box_link name="${leg}_thigh_link" mass="0.8" x="0.03" y="0.03" z="0.14" drop="0.08"/>
    <xacro:hinge name="${leg}_knee" parent="${leg}_thigh_link" xyz="0 0 -0.2" axis="0 1 0" lower="-2.7" upper="-0.6"/>
    <xacro:box_link name="${leg}_knee_link" mass="0.15" x="0.015" y="0.015" z="0.14" drop="0.09"/>
    <joint name="${leg}_ankle" type="fixed">
      <parent link="${leg}_knee_link"/>
      <child link="${leg}_foot"/>
      <origin xyz="0 0 -0.2"/>
    </joint>
    <link name="${leg}_foot">
      <inertial>
        <mass value="0.05"/>
        <inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <collision><geometry><sphere radius="0.022"/></geometry></collision>
    </link>
  </xacro:macro>

  <xacro:box_link name="trunk" mass="5.6" x="0.36" y="0.12" z="0.1"/>
  <xacro:leg leg="FL" front="1" left="1"/>
  <xacro:leg leg="FR" front="1" left="-1"/>
  <xacro:leg leg="RL" front="-1" left="1"/>
  <xacro:leg leg="RR" front="-1" left="-1"/>
</robot>
