# The hooks run the tools in .venv, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, pyi]
      - id: lint-imports
        name: import layers
        entry: lint-imports
        language: system
        types: [python]
        pass_filenames: false
