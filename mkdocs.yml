site_name: onlearn
site_description: A daemon that learns while it serves
site_dir: build/site
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/site_hooks.py]

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # Its fonts would come from another host.
  font: false
  features: [content.code.copy, navigation.footer, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

extra_css: [site.css]
plugins: [search]

markdown_extensions:
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Overview: index.md
  - Concepts: concepts.md
  - Tutorials:
      - Handwriting: tutorials/handwriting.md
      - Mail: tutorials/mail.md
      - Tables: tutorials/tables.md
      - Operator: tutorials/operator.md
  - Handwriting and images:
      - lines.md
      - handwriting.md
      - pad.md
      - tokens.md
      - images.md
  - Mail:
      - mail.md
      - mail-reference.md
  - Tables and text:
      - files.md
      - records.md
      - payments.md
      - demand.md
      - dataframes.md
      - unlabelled.md
  - Clients:
      - command-line.md
      - client.md
      - http.md
      - protocol.md
  - Extractors and learners:
      - catalogue.md
      - evaluating.md
      - plugins.md
      - plugin-reference.md
      - Built-in plugins:
          - catalogue/auto.md
          - catalogue/batch.md
          - catalogue/bayes.md
          - catalogue/ensembles.md
          - catalogue/forecast.md
          - catalogue/hoeffding.md
          - catalogue/hull.md
          - catalogue/images.md
          - catalogue/ink.md
          - catalogue/linear.md
          - catalogue/lines.md
          - catalogue/mail.md
          - catalogue/neighbours.md
          - catalogue/neural.md
          - catalogue/sentence.md
          - catalogue/spam.md
          - catalogue/tabular.md
          - catalogue/text.md
          - catalogue/trees.md
          - catalogue/unsupervised.md
  - Operations:
      - operating.md
      - settings.md
      - security.md
      - backups.md
      - deploying.md
      - console.md
      - monitoring.md
      - logs.md
      - runbook.md
      - scaling.md
      - storage.md
  - Python reference:
      - reference/client.md
      - reference/errors.md
      - reference/io.md
      - reference/evaluate.md
      - reference/adapters.md
      - reference/testing.md
      - reference/sdk.md
  - Measurements:
      - performance.md
      - measurements/batch.md
      - measurements/cluster.md
      - measurements/daemon.md
      - measurements/ensembles.md
      - measurements/handwriting.md
      - measurements/images.md
      - measurements/lines.md
      - measurements/mail.md
      - measurements/streams.md
      - measurements/tables.md
      - measurements/unlabelled.md
      - measurements/writers.md
  - Project:
      - changelog.md
      - compatibility.md
      - architecture.md
      - developing.md
