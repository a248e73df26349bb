"""PACE: fit a legged robot's joint dynamics from its encoders.

The public API is what `docs/python.md` lists. Every other name may change between releases.
"""

import os

__version__ = "0.1.0"

# onnxruntime's official builds report to their maker unless this is set when the library starts. It is set here
# because any other package, such as torch, may be the first to import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
