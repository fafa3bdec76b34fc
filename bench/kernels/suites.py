"""The named sets of cases, with the project's aims for speed."""

from __future__ import annotations

from bench.kernels.derived_suite import DERIVED_SUITE
from bench.kernels.direct_suite import DIRECT_SUITE
from bench.kernels.spectral_suite import SPECTRAL_SUITE

SUITES = {"spectral": SPECTRAL_SUITE, "direct": DIRECT_SUITE, "derived": DERIVED_SUITE}
PARTS = tuple(dict.fromkeys(case.part for suite in SUITES.values() for case in suite))
