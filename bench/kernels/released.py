"""The times of release 54bda8d on an H100 80GB, which later kernels are held against."""

from __future__ import annotations

from bench.kernels.operations import ORDERS, Row

# Nanoseconds for each matrix, by order as in ORDERS.
_NANOSECONDS = {
    "float32": {
        "solve": (0.0434, 0.208, 1.1, 4.97, 88.7, 417, 3100, 17_800, 133_000),
        "inv": (0.0645, 0.312, 1.22, 6.96, 149, 1090, 8110, 43_800, 266_000),
        "cholesky": (0.0489, 0.208, 0.775, 3.24, 28.9, 194, 1460, 6440, 42_000),
        "cholesky_solve": (0.0377, 0.155, 0.692, 2.37, 19.2, 68.2, 332, 1110, 9260),
        "lu_factor": (0.0562, 0.296, 1.17, 5.32, 58.4, 400, 3200, 18_500, 133_000),
        "qr": (0.0719, 0.379, 3.85, 23.8, 185, 1470, 9400, 49_800, 341_000),
        "lstsq": (0.102, 0.686, 4.01, 25.4, 172, 1320, 17_900, 83_900, 629_000),
        "eigh": (0.391, 1.96, 10.3, 63.2, 495, 3500, 34_900, 327_000, 2_200_000),
        "svd": (0.723, 4.43, 25.4, 157, 1190, 15_900, 338_000, 2_480_000, 31_000_000),
        "eig": (1.82, 11.5, 51.7, 343, 3390, 55_500, 607_000),
    },
    "float64": {
        "solve": (0.0795, 0.401, 1.7, 9.34, 181, 1150, 5210, 29_000, 247_000),
        "inv": (0.102, 0.455, 1.94, 12.5, 261, 2870, 13_000, 67_800, 422_000),
        "cholesky": (0.0958, 0.419, 1.38, 7.8, 56.8, 482, 1970, 9240, 69_800),
        "cholesky_solve": (0.0733, 0.309, 1.03, 4.36, 19.6, 83, 503, 1930, 20_500),
        "lu_factor": (0.102, 0.43, 1.81, 9.98, 112, 1080, 5160, 28_400, 237_000),
        "qr": (0.143, 0.745, 6.09, 39.8, 301, 3360, 14_900, 77_600, 614_000),
        "lstsq": (0.24, 1.17, 6.27, 39.8, 279, 4290, 25_800, 128_000, 1_020_000),
        "eigh": (0.538, 2.81, 16.9, 121, 907, 12_700, 84_900, 522_000, 3_100_000),
        "svd": (1.15, 6.76, 44.1, 321, 2630, 28_400, 509_000, 2_980_000, 33_900_000),
        "eig": (2.71, 16.4, 93.9, 663, 8020, 102_000, 6_370_000),
    },
}


def nanoseconds(row: Row) -> float:
    return _NANOSECONDS[row.dtype][row.op][ORDERS.index(row.n)]


def limit(row: Row) -> float | None:
    """The time by which a cell of the grid counts as slower. None if the release has no time."""
    is_timed = ORDERS.index(row.n) < len(_NANOSECONDS[row.dtype][row.op])
    return 1.05 * nanoseconds(row) if is_timed else None
