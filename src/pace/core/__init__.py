"""What every stage uses: arrays, files, tables and the rule for outputs."""
