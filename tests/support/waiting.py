"""How long a test waits for another process. No test measures speed, so only one that fails waits this long."""

import os

PATIENCE = float(os.environ.get("PACE_TEST_PATIENCE", 600))  # s
