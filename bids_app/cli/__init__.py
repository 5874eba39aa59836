"""The command line. Modules here import the work lazily, so that `--help` is quick."""
