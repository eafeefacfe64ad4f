site_name: csopt
site_description: Tune classifiers whose mistakes have prices.
strict: true
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
hooks: [scripts/site_pages.py]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            inherited_members: true
nav:
  - index.md
  - install.md
  - Tutorials: [tutorials/loans.md, tutorials/loan-book.md, tutorials/students.md, tutorials/rare-class.md, tutorials/own-xgboost.md]
  - How to:
      - Give costs: costs.md
      - Read a file: data.md
      - Use prose and dates: features.md
      - Learn from the past: history.md
      - Tune for an F-measure: fmeasure.md
      - Tune for another measure: measures.md
      - Keep to limits: decisions.md
      - Compare with today's rule: evidence.md
      - Teach a small model: teacher.md
      - Build a scorecard: scorecards.md
      - Give reasons: reasons.md
      - Export to SQL or ONNX: export.md
      - Monitor a model: monitoring.md
      - Refit, compare and backtest: lifecycle.md
      - Count hidden outcomes: missing-labels.md
      - Track and deploy in MLflow: mlflow.md
      - Use scikit-learn: estimators.md
      - Use your own booster: boosters.md
      - Resume and scale: scaling.md
      - Sweep any Hydra application: sweeper.md
      - Write a plugin: plugins.md
  - Reference:
      - reference/python.md
      - reference/protocols.md
      - reference/graph.md
      - reference/config.md
      - cli.md
      - backends.md
      - report.md
      - formats.md
      - glossary.md
  - Background: [search.md, maths.md, benchmarks.md, peers.md, bregman-paper.md, architecture.md]
