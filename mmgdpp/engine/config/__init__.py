"""Validate and resolve a config, and compare the configs of two runs."""
