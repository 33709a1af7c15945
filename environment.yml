# From the checkout: conda env create -f environment.yml && conda activate ascendviz
name: ascendviz
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - anywidget
  - greenlet
  - ipywidgets
  - jupyterlab
  - matplotlib-base
  - ml_dtypes !=0.7.0
  - numpy
  - papermill
  - pip
  - pip:
      - ziglang
      - .
