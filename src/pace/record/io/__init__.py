"""One module for each format of file: arrays, tables and bags."""
