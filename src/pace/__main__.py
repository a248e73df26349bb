"""`python -m pace`."""

from pace.cli import main

main()
