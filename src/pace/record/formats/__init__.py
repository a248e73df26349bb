"""One module for each format of file: arrays, tables, and the three that store a bag."""
