# XGNNCert's Tables 1-3 and 5-7 and Figures 3-11: one setting at a time around the defaults.
notebook: ../xgnncert.ipynb
parameters:
  dataset: [sg-house, sg-diamond, sg-wheel, benzene, fc-published]
vary:
  - {audit: true, exact: 50}
  - {audit: true, seed: [1, 2]}
  - {voting: false, audit: true, seed: [0, 1, 2]}
  - {T: [30, 50, 90]}
  - {p: [0.0, 0.2, 0.4]}
  - {gamma: [0.2, 0.4]}
  - {hash: [sha1, sha256]}
  - {explainer: fastdnx, seed: [0, 1, 2]}
  - {explainer: [refine, gsat], T: [30, 50, 70, 90]}
  - {explainer: [refine, gsat, fastdnx], voting: false}
  # Table 2 needs labels only, so these use the explainer that needs no training.
  - {model: [gin, sage], explainer: fastdnx, T: [30, 50, 70, 90]}
  - {model: [gin, sage], explainer: fastdnx, voting: false}
  # Do our departures from the paper cost anything?
  - {explainer: pgexplainer-original, seed: [0, 1, 2]}
  - {epochs: 150, explainer_epochs: 20}
