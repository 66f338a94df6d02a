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
  - Tutorials:
      - tutorials/spines.md
      - tutorials/nets.md
  - How to:
      - how-to/studies.md
      - how-to/open-images.md
      - how-to/import.md
      - how-to/review.md
      - how-to/teach.md
      - how-to/spot-checks.md
      - how-to/dendrites.md
      - how-to/spine-shapes.md
      - how-to/days.md
      - how-to/count-nets.md
      - how-to/patterns.md
      - how-to/rating.md
      - how-to/compare-groups.md
      - how-to/export.md
  - Methods:
      - methods/spine-detection.md
      - methods/learning.md
      - methods/dendrites.md
      - methods/spine-shapes.md
      - methods/nets.md
      - methods/mesh.md
      - methods/classification.md
      - methods/statistics.md
  - Reference:
      - reference/tables.md
      - reference/commands.md
      - reference/image-formats.md
      - reference/label-formats.md
      - reference/model-spines.md
      - reference/model-nets.md
      - reference/benchmarks.md
  - architecture.md
