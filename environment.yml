name: afa
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - charset-normalizer
  - ipykernel
  - joblib
  - jupyter_client
  - jupyterlab
  - matplotlib-base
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
  - pip
  - pip:
      - --editable .
