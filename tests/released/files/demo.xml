<!-- A 15 kg quadruped with 0.21 m thighs and shanks. x is forward, y is left, z is up.
     The joints carry no armature, damping or friction: those are what a fit finds. -->
<mujoco model="demo">
  <compiler angle="radian"/>

  <default>
    <!-- The robot's parts collide with the world, and not with each other. -->
    <geom contype="0" conaffinity="1" rgba="0.25 0.28 0.33 1"/>
    <default class="hip">
      <joint axis="1 0 0" range="-0.8 0.8" actuatorfrcrange="-24 24"/>
      <geom type="capsule" size="0.042"/>
    </default>
    <default class="thigh">
      <joint axis="0 1 0" range="-1 2.6" actuatorfrcrange="-24 24"/>
      <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.21" rgba="0.85 0.87 0.9 1"/>
    </default>
    <default class="knee">
      <joint axis="0 1 0" range="-2.7 -0.6" actuatorfrcrange="-36 36"/>
      <geom type="capsule" size="0.012" fromto="0 0 0 0 0 -0.15"/>
    </default>
    <default class="foot">
      <geom type="sphere" size="0.023" rgba="0.9 0.45 0.1 1"/>
    </default>
  </default>

  <worldbody>
    <body name="base" pos="0 0 0.327">
      <freejoint name="base"/>
      <inertial pos="0 0 0" mass="7" diaginertia="0.027 0.095 0.108"/>
      <geom name="base" type="box" size="0.2 0.07 0.05" rgba="0.15 0.4 0.7 1"/>
      <site name="imu"/>

      <body name="FL_hip" pos="0.19 0.05 0">
        <joint name="FL_hip" class="hip"/>
        <inertial pos="0 0.01 0" mass="0.65" diaginertia="0.0005 0.0007 0.0005"/>
        <geom class="hip" fromto="0 0 0 0 0.05 0"/>
        <body name="FL_thigh" pos="0 0.09 0">
          <joint name="FL_thigh" class="thigh"/>
          <inertial pos="0 -0.015 -0.035" mass="1.1" diaginertia="0.0056 0.0055 0.001"/>
          <geom class="thigh"/>
          <body name="FL_shank" pos="0 0 -0.21">
            <joint name="FL_knee" class="knee"/>
            <inertial pos="0 0 -0.1" mass="0.19" diaginertia="0.0008 0.0008 0.00003"/>
            <geom class="knee"/>
            <body name="FL_foot" pos="0 0 -0.21">
              <inertial pos="0 0 0" mass="0.06" diaginertia="0.000013 0.000013 0.000013"/>
              <geom name="FL_foot" class="foot"/>
            </body>
          </body>
        </body>
      </body>

      <body name="FR_hip" pos="0.19 -0.05 0">
        <joint name="FR_hip" class="hip"/>
        <inertial pos="0 -0.01 0" mass="0.65" diaginertia="0.0005 0.0007 0.0005"/>
        <geom class="hip" fromto="0 0 0 0 -0.05 0"/>
        <body name="FR_thigh" pos="0 -0.09 0">
          <joint name="FR_thigh" class="thigh"/>
          <inertial pos="0 0.015 -0.035" mass="1.1" diaginertia="0.0056 0.0055 0.001"/>
          <geom class="thigh"/>
          <body name="FR_shank" pos="0 0 -0.21">
            <joint name="FR_knee" class="knee"/>
            <inertial pos="0 0 -0.1" mass="0.19" diaginertia="0.0008 0.0008 0.00003"/>
            <geom class="knee"/>
            <body name="FR_foot" pos="0 0 -0.21">
              <inertial pos="0 0 0" mass="0.06" diaginertia="0.000013 0.000013 0.000013"/>
              <geom name="FR_foot" class="foot"/>
            </body>
          </body>
        </body>
      </body>

      <body name="RL_hip" pos="-0.19 0.05 0">
        <joint name="RL_hip" class="hip"/>
        <inertial pos="0 0.01 0" mass="0.65" diaginertia="0.0005 0.0007 0.0005"/>
        <geom class="hip" fromto="0 0 0 0 0.05 0"/>
        <body name="RL_thigh" pos="0 0.09 0">
          <joint name="RL_thigh" class="thigh"/>
          <inertial pos="0 -0.015 -0.035" mass="1.1" diaginertia="0.0056 0.0055 0.001"/>
          <geom class="thigh"/>
          <body name="RL_shank" pos="0 0 -0.21">
            <joint name="RL_knee" class="knee"/>
            <inertial pos="0 0 -0.1" mass="0.19" diaginertia="0.0008 0.0008 0.00003"/>
            <geom class="knee"/>
            <body name="RL_foot" pos="0 0 -0.21">
              <inertial pos="0 0 0" mass="0.06" diaginertia="0.000013 0.000013 0.000013"/>
              <geom name="RL_foot" class="foot"/>
            </body>
          </body>
        </body>
      </body>

      <body name="RR_hip" pos="-0.19 -0.05 0">
        <joint name="RR_hip" class="hip"/>
        <inertial pos="0 -0.01 0" mass="0.65" diaginertia="0.0005 0.0007 0.0005"/>
        <geom class="hip" fromto="0 0 0 0 -0.05 0"/>
        <body name="RR_thigh" pos="0 -0.09 0">
          <joint name="RR_thigh" class="thigh"/>
          <inertial pos="0 0.015 -0.035" mass="1.1" diaginertia="0.0056 0.0055 0.001"/>
          <geom class="thigh"/>
          <body name="RR_shank" pos="0 0 -0.21">
            <joint name="RR_knee" class="knee"/>
            <inertial pos="0 0 -0.1" mass="0.19" diaginertia="0.0008 0.0008 0.00003"/>
            <geom class="knee"/>
            <body name="RR_foot" pos="0 0 -0.21">
              <inertial pos="0 0 0" mass="0.06" diaginertia="0.000013 0.000013 0.000013"/>
              <geom name="RR_foot" class="foot"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <keyframe>
    <key name="home" qpos="0 0 0.327 1 0 0 0  0 0.9 -1.5  0 0.9 -1.5  0 0.9 -1.5  0 0.9 -1.5"/>
  </keyframe>
</mujoco>
