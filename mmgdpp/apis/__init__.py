"""The Python functions behind the commands. ``eval`` imports without MMagic."""
