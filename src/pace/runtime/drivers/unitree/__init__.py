"""Unitree's Go2 and G1, over the maker's DDS protocol. Start reading at `Unitree` in `driver.py`."""

from pace.runtime.drivers.unitree.driver import Unitree

__all__ = ["Unitree"]
