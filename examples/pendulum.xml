<mujoco>
  <compiler angle="radian"/>
  <worldbody>
    <body name="arm">
      <joint name="shoulder" axis="0 1 0" range="-2 2" actuatorfrcrange="-10 10"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.02" mass="1"/>
    </body>
  </worldbody>
</mujoco>
