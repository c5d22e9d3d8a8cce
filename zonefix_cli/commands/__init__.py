"""One module a command. Each has `run`, whose parameters are the options and whose docstring is the help."""
