site_name: vsm
site_dir: build/site
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - Guides:
      - tutorial.md
      - files.md
      - text.md
      - embeddings.md
      - linguistics.md
      - change.md
      - study.md
      - svd.md
      - search.md
      - ranking.md
      - sklearn.md
      - scale.md
  - Reference:
      - api.md
      - reference.md
      - commands.md
      - formulas.md
      - glossary.md
      - settings.md
      - format.md
      - limits.md
      - platforms.md
  - Project:
      - benchmarks.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            filters: ["!^_"]
            inherited_members: [save]
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
