# A few seconds' work, which shows that the notebook runs.
notebook: ../xgnncert.ipynb
parameters: {dataset: sg-diamond, T: 10, hidden: 8, epochs: 1, explainer_epochs: 1}
vary:
  - {audit: true, exact: 1}
  - {voting: false, explainer: fastdnx}
  - {voting: false, explainer: pgexplainer-original}
