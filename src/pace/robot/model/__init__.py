"""Opens, repairs and inspects a rigid-body model: URDF, xacro or MJCF."""
