"""GNN explanations that people can check: certified against edge edits, and fast."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from certexplain import attacks, controls, datasets, explainers, metrics, models, nodes, stability
from certexplain.auditing import audit
from certexplain.certify.certificate import Certificate, Certificates
from certexplain.certify.export import write_csv
from certexplain.certify.ordinary import Ordinary
from certexplain.distillation import DnX, FastDnX, distill
from certexplain.exhaustive import verify
from certexplain.fitting import EXPLAINERS, fit_ordinary, fit_voter
from certexplain.nodecert import NodeCert
from certexplain.partition import Partition
from certexplain.xgnncert.voter import XGNNCert

if TYPE_CHECKING:
    from certexplain import benchmark, plot

__all__ = [
    "EXPLAINERS",
    "Certificate",
    "Certificates",
    "DnX",
    "FastDnX",
    "NodeCert",
    "Ordinary",
    "Partition",
    "XGNNCert",
    "attacks",
    "audit",
    "benchmark",
    "controls",
    "datasets",
    "distill",
    "explainers",
    "fit_ordinary",
    "fit_voter",
    "metrics",
    "models",
    "nodes",
    "plot",
    "stability",
    "verify",
    "write_csv",
]


def __getattr__(name: str) -> ModuleType:
    """Load the plotting and sweep tools at first use, since most programs need neither."""
    if name in ("benchmark", "plot"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
