name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: bash .ci/run

  platforms:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx install uv
      - run: scripts/platforms

  elsewhere:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: windows-latest, qt: pyqt6}
          - {os: macos-latest, qt: pyqt6}
          - {os: ubuntu-latest, qt: pyside6}
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: pyvista/setup-headless-display-action@v4
        with: {qt: true}
      - run: pip install --constraint scripts/constraints.txt ".[dev]" "napari[${{ matrix.qt }}]"
      - run: pytest
