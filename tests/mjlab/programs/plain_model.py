import mujoco


def without_meshes(path):
    """A model as mjlab takes it: with no margins, and no actuators, sensors or keyframes of its own."""
    spec = mujoco.MjSpec.from_file(path)
    shapes = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_MESH]
    for element in (*shapes, *spec.meshes, *spec.actuators, *spec.sensors, *spec.keys):
        spec.delete(element)
    for geom in spec.geoms:
        geom.margin = 0
    return spec
