# `mkdocs serve` shows the manual as a site. scripts/manual/hooks.py adds the front page, the tour,
# the reference, and the navigation: a section for each row of the README's tables of pages.
site_name: Bellman Lab
site_description: Exact models, proved optima and exact scores for reinforcement learning
site_dir: build/site
strict: true
use_directory_urls: false  # so that an <img> has the same relative address as in the repository
hooks: [scripts/manual/hooks.py]
watch: [README.md, mdp_envs, planners, agents, bellman_lab]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # or each page would fetch fonts from Google
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.betterem:
      smart_enable: all  # the stars of V* and Q* are not emphasis
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
            extensions: [scripts/manual/docstrings.py]
            filters: ["!^_"]
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_symbol_type_heading: true
            signature_crossrefs: true
