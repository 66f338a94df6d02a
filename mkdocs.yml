site_name: napari-pnn
strict: true
theme: readthedocs
exclude_docs: |
  *.py
  __pycache__/
markdown_extensions: [tables, fenced_code]
nav:
  - index.md
  - installing.md
  - Tutorials: [tutorial-spines.md, tutorial-nets.md]
  - Studies and files: [studies.md, images.md, files.md]
  - Spines: [teaching.md, measuring.md, days.md, detectors.md, model-card.md]
  - Nets: [methods-nets.md, finding-nets.md, exploring.md, rating.md, classifying.md, model-card-nets.md]
  - Reference: [statistics.md, commands.md, benchmarks.md, architecture.md]
