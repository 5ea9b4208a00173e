"""The sections of ``tools/benchmark.py``. Each benchmark yields the rows of one table."""
