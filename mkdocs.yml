# The manual as a site. `make docs` builds it into build/site.
site_name: isobit
site_description: An array library that gives the same bits on every device
site_dir: build/site
use_directory_urls: false
exclude_docs: requirements.txt
hooks: [scripts/site_hooks.py]
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The site must work with no network.
  features: [navigation.sections, navigation.footer, navigation.top, content.code.copy, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: indigo}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: indigo}

plugins:
  # An underscore does not split words, so that a search finds whole names such as segment_sum.
  - search: {separator: '[\s\-,:;.!=\[\]()"`/&|*]+'}

markdown_extensions:
  - attr_list # For scripts/site_hooks.py; the pages themselves are plain Markdown.
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that Git hosts make, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Overview: index.md
  - Getting started:
      - Installing: start/install.md
      - Tutorial: start/tutorial.md
      - Getting the same bits: start/same-bits.md
      - Troubleshooting: start/troubleshooting.md
      - Glossary: start/glossary.md
      - Coming from ArrayFire: start/arrayfire.md
  - Using the library:
      - Arrays, devices and C++: guide/api.md
      - Python: guide/python.md
      - NumPy programs: guide/numpy.md
      - Files and printing: guide/files.md
      - Loops and branches: guide/loops.md
      - Kernels of your own: guide/lanes.md
      - Sharing memory and queues: guide/interop.md
  - Numerical work:
      - Scans, sorts and segments: guide/order.md
      - Linear algebra and FFTs: guide/algebra.md
      - Sparse matrices: guide/sparse.md
      - Signals: guide/signal.md
      - Images: guide/image.md
  - Machine learning:
      - Gradients, vmap and capture: guide/gradients.md
      - Neural networks: guide/networks.md
      - Convolution and pooling: guide/convolution.md
      - Distributed computing: guide/distributed.md
      - ONNX models: guide/onnx.md
  - The isobit command:
      - Commands and benchmarks: tools/tool.md
      - Self-test: tools/selftest.md
      - Tuning: tools/tuning.md
      - Phoronix Test Suite: tools/phoronix.md
      - Piglit: tools/piglit.md
  - Reference:
      - API reference: reference.md
      - Numerical contract: numerics.md
      - Mathematical functions: functions.md
      - Accuracy: accuracy.md
      - Performance: performance.md
      - Changelog: CHANGELOG.md
  - Developing isobit:
      - Contributing: CONTRIBUTING.md
      - Architecture: architecture.md
