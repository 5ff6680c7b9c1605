name: shaderlab
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pip
  # The library
  - ipywidgets
  - jupyterlab
  - lazy-loader
  - matplotlib-base
  - msgpack-python
  - nbconvert-core
  - numba
  - numpy
  - pandas>=3,<4
  - nbclient
  - platformdirs
  - pyarrow
  - pyelftools
  - scipy
  - tqdm
  - diskcache
  - filelock
  - orjson
  - python-xxhash
  - distributed
  # GLSL and HLSL, validation, disassembly. glslang 17 deprecates HLSL.
  - glslang>=16,<17
  - spirv-tools>=2026.3
  # Tests and checks
  - hatchling
  - moderngl
  - libvulkan-headers
  - mypy
  - nbval
  - pytest
  - pytest-xdist
  - ruff
  - pip:
      - import-linter
      - playwright
      - vulkan-object
