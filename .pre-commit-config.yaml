# The checks of .ci/run. They use the tools of the active virtual environment.
default_install_hook_types: [pre-commit, pre-push]
default_stages: [pre-commit]
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: Lint
        entry: ruff check .
        language: system
        pass_filenames: false
        always_run: true
      - id: ruff-format
        name: Check formatting
        entry: ruff format --check .
        language: system
        pass_filenames: false
        always_run: true
      - id: lint-imports
        name: Check import direction
        entry: lint-imports
        language: system
        pass_filenames: false
        always_run: true
      - id: mypy
        name: Check types
        entry: mypy
        language: system
        pass_filenames: false
        always_run: true
      - id: pytest
        name: Run tests
        entry: pytest -n 2 --dist loadfile
        language: system
        pass_filenames: false
        always_run: true
        stages: [pre-push]
