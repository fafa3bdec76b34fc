"""The six example programs, at scales that suit a test."""

import functools

from workloads import WORKLOADS

SMALL = {
    "tracking": 0.002,
    "bands-48": 0.03,
    "bands-200": 0.01,
    "shampoo": 0.02,
    "process": 0.001,
    "receiver": 0.002,
    "imaging": 0.0005,
}


@functools.cache
def small(name):
    return WORKLOADS[name](SMALL[name])
