"""The analyses of the commands, on arrays and DataFrames."""
