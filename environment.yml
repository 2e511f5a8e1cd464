# All that the notebooks and the tests need, for conda and for Binder. constraints.txt gives the versions
# behind the stored results, which is why the numerical packages come through pip.
name: afa
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - make
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[test]
