"""The `longguide` command, with one module for each subcommand."""
