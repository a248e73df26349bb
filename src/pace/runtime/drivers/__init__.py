"""The drivers that come with PACE."""
