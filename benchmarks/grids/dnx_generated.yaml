# The same tasks from our own generators, and the two node tasks of our own.
notebook: ../dnx.ipynb
parameters:
  dataset: [ba-house, ba-community, ba-grids, tree-cycles, tree-grids, ba-bottle]
  model: gcn
  seed: 0
vary:
  - {explainers: "fastdnx,dnx,pgexplainer,pgmexplainer"}
  - {seed: [1, 2], explainers: "fastdnx,dnx"}
  - {model: [arma, gated, gin], explainers: "fastdnx,dnx"}
  - {dataset: [informants, plurality], features: model, hops: 1, seed: [0, 1, 2]}
