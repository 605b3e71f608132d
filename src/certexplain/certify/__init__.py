"""From votes to radii to certificates, for graph classifiers."""
