"""XGNNCert as users meet it: the voter, its saved form, and its adapter to PyG."""

from certexplain.xgnncert.voter import XGNNCert

__all__ = ["XGNNCert"]
