"""Every function of the namespace agrees with array-api-strict and NumPy."""

import inspect

import array_api_strict as strict
import pytest

import linalgd.array_api as xp
from arrays import elementwise_cases, linalg_cases, reduction_cases, structure_cases
from arrays.comparing import hold

CASES = elementwise_cases.CASES | structure_cases.CASES | reduction_cases.CASES | linalg_cases.CASES
# These return no arrays, or are not the standard's. Each has tests of its own in these files.
ELSEWHERE = {
    "test_types.py": "__array_namespace_info__ broadcast_shapes can_cast finfo iinfo isdtype "
    "result_type",
    "test_errors.py": "bitwise_left_shift bitwise_right_shift",
    "test_laziness.py": "compute to_numpy",
    "test_solvers.py": "linalg.cholesky_solve linalg.lstsq linalg.solve_triangular",
}


def functions(namespace):
    modules = {"": namespace, "linalg.": namespace.linalg}
    return {
        prefix + name: function
        for prefix, module in modules.items()
        for name in dir(module)
        if name in module.__all__ or (prefix and name.startswith("eig"))
        if inspect.isfunction(function := getattr(module, name)) and "strict_flags" not in name
    }


@pytest.mark.parametrize("name", CASES)
def test_function(name, rng, client):
    hold(name, CASES[name], rng, client)


def test_every_function_has_a_case(request):
    for file, names in ELSEWHERE.items():
        source = request.path.with_name(file).read_text()
        assert all(f"xp.{name}(" in source for name in names.split())
    assert set(functions(xp)) == {*CASES, *" ".join(ELSEWHERE.values()).split()}


def test_the_namespace_has_all_of_the_standard():
    assert xp.__array_api_version__ == strict.__array_api_version__
    others = {name for name in strict.__all__ if not hasattr(xp, name) and "lags" not in name}
    assert others == {"fft", "Device", "__version__"}
    ours = functions(xp)
    for name, function in functions(strict).items():
        own = inspect.signature(ours[name]).parameters
        for parameter in inspect.signature(function).parameters.values():
            assert own[parameter.name].kind == parameter.kind, (name, parameter)
            if isinstance(parameter.default, int | float | str | None):
                assert own[parameter.name].default == parameter.default, (name, parameter)
