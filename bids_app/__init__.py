"""The commands: dataset discovery, readers and writers around compscore_core."""
