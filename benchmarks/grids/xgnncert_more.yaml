# The default settings on the authors' released files, and on datasets beyond the paper's.
notebook: ../xgnncert.ipynb
parameters:
  dataset: [sg-house-released, sg-diamond-released, sg-wheel-released, fluoride-carbonyl,
            mutagenicity, decoy]
  seed: [0, 1, 2]
vary:
  - {audit: true, voting: [true, false]}
  - {dataset: decoy, voting: false, explainer: [refine, gsat, vinfor, fastdnx, occlusion]}
  - {dataset: decoy, voting: false, explainer: [refine, gsat, vinfor], explainer_epochs: 40}
