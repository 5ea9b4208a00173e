"""One module for each command, with ``add_arguments(parser)`` and ``run_command(args)``.

The module's docstring is the command's help text. A flag's ``dest`` is the name of the API
parameter that it sets, so that error messages can name the flag.
"""
