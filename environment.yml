name: afa
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - filelock
  - ipykernel
  - joblib
  - jupyter_client>=8.10
  - jupyterlab
  - lazy-loader
  - matplotlib-base
  - narwhals
  - nbconvert
  - numba
  - numpy
  - pandas>=3
  - papermill
  - pooch
  - python-calamine
  - scikit-learn
  - scipy
  - threadpoolctl
  - tqdm
  - xlsxwriter
  - pip
  - pip:
      - --editable .
