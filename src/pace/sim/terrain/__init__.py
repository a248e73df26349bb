"""The ground that a robot walks on."""
