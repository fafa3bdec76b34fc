"""A new operation reaches every generated file from its description alone."""

import ast
import re
import sys

import pytest

from support.environment import ROOT

pytest.importorskip("jinja2")
if not (ROOT / "scripts" / "generator").is_dir():
    pytest.skip("needs a checkout", allow_module_level=True)
sys.path.insert(0, str(ROOT / "scripts"))

from generator import description, files

NEW_OPTIONS = """
options:
  weights: {type: numbers, doc: One for each operand.}
  picks: {type: integers}
  rounds: {type: integer, default: 40}
"""
NEW_OPERATION = """
  blend:
    doc: Blends four things.
    shapes: a:mn b:mp c:n d?:nn -> w:pn x:k:real y::int z:m:complex
    result: SVDResult
    fields: {a: , b: , c: , d: , weights: , picks: , rounds: }
    flops: {apply: "Volume(m, n, p)"}
    routine: direct blend.h Blend
    check: CheckBlend
"""


def render(operation):
    text = (ROOT / files.OPERATIONS).read_text().replace("\noptions:\n", NEW_OPTIONS) + operation
    return files.render(description.read(text, (ROOT / files.FUNCTIONS).read_text()), ROOT)


def test_four_operands_four_outputs_and_lists_need_no_other_change():
    texts = render(NEW_OPERATION)
    expected = {
        "src/core/op.h": ["kBlend,", "kMaxOperands = 4", "kMaxOutputs = 4"],
        "src/core/options.h": ["OptionList<double> weights;", "int64_t rounds = 40;"],
        "src/ops/table.cc": ["p = call.MatrixWithRows(1, m).cols", "call.VectorOfLength(2, n)"],
        "proto/linalgd/v1/operations.proto": ["repeated int64 picks = 6", "optional int64 rounds"],
        "proto/linalgd/v1/compute.proto": ["Blend blend = ", "Upload upload = 8"],
        "src/backend/routines/families/direct.h": ["blend.h", "return Blend<T, Device>"],
        "src/backend/checks/dispatch.h": ["case Op::kBlend: CheckBlend(e)"],
        "client/cpp/include/linalgd/operations.h": ["const std::vector<double>& weights = {}"],
        "client/python/linalgd/_program/operations.py": ['arguments.reals("weights", weights)'],
        "client/python/linalgd/_async_methods.py": ["blend = awaitable(Client.blend)"],
        "docs/operations.md": ["blend(a, b, c, d=None, weights=(), picks=(), rounds=40)"],
    }
    assert [
        (p, word) for p, words in expected.items() for word in words if word not in texts[p]
    ] == []
    methods = ast.parse(texts["client/python/linalgd/_methods.py"]).body[-1].body
    assert methods[-1].name == "blend"
    assert "weights: One for each operand." in ast.get_docstring(methods[-1])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("w:pn", "w:qn", "each axis of `w`"),
        ("c:n ", "c:n:whole ", "'c:n:whole' is no term"),
        ("c: , d: ,", "d: , c: ,", "in the same order"),
        ("rounds: }", "turns: }", "turns"),
        ("check:", "cheque:", "cheque"),
        ("b:mp", "b:mn p:p", "in the same order"),
    ],
)
def test_a_description_that_contradicts_itself_is_refused(old, new, cause):
    with pytest.raises(ValueError, match=f"blend: .*{re.escape(cause)}"):
        render(NEW_OPERATION.replace(old, new))
