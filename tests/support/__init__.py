"""Models, ground truth and files for the tests. Nothing here imports the pace library."""
