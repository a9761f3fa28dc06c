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
  - tutorial.md
  - Guides:
      - text.md
      - embeddings.md
      - search.md
      - linguistics.md
      - sklearn.md
      - scale.md
  - Reference:
      - api.md
      - reference.md
      - commands.md
      - formulas.md
      - limits.md
      - format.md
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
