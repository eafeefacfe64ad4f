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
  - Describe the problem: [data.md, costs.md, fmeasure.md, measures.md, decisions.md]
  - Train: [cli.md, search.md, features.md, history.md, teacher.md, scorecards.md, scaling.md]
  - Judge: [evidence.md, report.md, reasons.md]
  - Put to use: [mlflow.md, export.md, monitoring.md, lifecycle.md, missing-labels.md]
  - Work in code: [estimators.md, boosters.md, sweeper.md, plugins.md]
  - Reference:
      - Commands: reference/commands.md
      - Config keys: reference/keys.md
      - The result: reference/result.md
      - backends.md
      - formats.md
      - glossary.md
      - reference/python.md
      - reference/protocols.md
      - reference/graph.md
  - Background: [measurements.md, maths.md, architecture.md]
