"""The suspended robot in MuJoCo, driven by recorded commands."""
