"""A table gives the same numbers however it was saved, or a message that names the doubt."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TABLE = [[4.5, -2], [1200.5, 3], [0.125, 5000]]
CLEAN = "4.5,-2\n1200.5,3\n0.125,5000\n"
GERMAN = "4,5;-2\n1200,5;3\n0,125;5000\n"
SPACED = CLEAN.replace(",", " ")

ORDINARY = {
    "clean": CLEAN,
    "no last line end": CLEAN.strip(),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": ("x\tµ\r\n" + CLEAN.replace(",", "\t")).encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "a header in Latin-1": ("Länge;Höhe\n" + GERMAN).encode("latin-1"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": '"4,5",-2\n"1200,5",3\n"0,125",5000\n',
    "thousands points": "4,5;-2\n1.200,5;3\n0,125;5.000\n",
    "thousands commas": '4.5,-2\n"1,200.5",3\n0.125,"5,000"\n',
    "thousands spaces": "4,5;-2\n1\u00a0200,5;3\n0,125;5\u202f000\n",
    "aligned": "     4.5    -2\n  1200.5     3\n   0.125  5000  \n",
    "spaces after commas": CLEAN.replace(",", ", "),
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "quotes": '"x, m","y"\n"4.5","-2"\n"1200.5","3"\n"0.125","5000"\n',
    "Fortran": " 4.5D+00 -2.0d0\n 1.2005E+03 +3.\n .125 0.5+004\n",
    "a minus sign": CLEAN.replace("-", "\u2212"),
    "title, header and units": "Loads; final,\n,\nx1,x2\n(m),[kg]\n" + CLEAN,
    "a title with a number": "Run 7 of the tests, again\n" + SPACED,
    "comments": "# 2 by 3\n% 1,2\n" + CLEAN + "#end\n",
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n,\n"),
    "margins": ",x,y,\n,4.5,-2,\n,1200.5,3,\n,0.125,5000,\n",
    "Excel's separator line": "sep=|\n" + CLEAN.replace(",", "|"),
    "a code fence": f"```csv\n{CLEAN}```\n",
}

LABELLED = {
    "labels": ",x,y\nrow 1,4.5,-2\nrow 2,1200.5,3\nrow 3,0.125,5000\n",
    "remarks": "x,y,Remarks\n4.5,-2,good\n1200.5,3,\n0.125,5000\n",
    "pandas": ",0,1\n0,4.5,-2\n1,1200.5,3\n2,0.125,5000\n",
    "R's write.csv": '"","V1","V2"\n"1",4.5,-2\n"2",1200.5,3\n"3",0.125,5000\n',
    "R's write.table": '"V1" "V2"\n"1" 4.5 -2\n"2" 1200.5 3\n"3" 0.125 5000\n',
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file(shell, name):
    assert shell.read(shell.write("a.csv", ORDINARY[name])).tolist() == TABLE


@pytest.mark.parametrize("name", LABELLED)
def test_labels_are_left_out_with_a_note(shell, name):
    assert shell.read(shell.write("a.csv", LABELLED[name])).tolist() == TABLE
    assert "is left out" in shell.run("svdvals", "a.csv").stderr


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        ("l.5,2.O\n1,2\n3,4\n", {1: "l.5,2.O"}),
        ("Loads\n\n# made by hand\nx\ty\n1\t2\n3\t4\n", {1: "Loads", 4: "x"}),
        ("Länge µ,行列 🙂\n1,2\n3,4\n", {1: "Länge µ,行列 🙂"}),
        (("行" * 50 + "🙂\n1,2\n3,4\n").encode("utf-16"), {1: "行" * 50 + "🙂"}),
        ("Run 7 again\n1 2\n3 4\n", {1: "Run 7 again"}),
        ("# x,y\n\n1,2\n,\n% more\n3,4\n", {}),
    ],
)
def test_each_skipped_line_gets_a_note_unless_it_is_blank_or_a_comment(shell, text, skipped):
    done = shell.run("det", shell.write("a.csv", text))
    assert float(done.stdout) == pytest.approx(-2)
    for note, (line, start) in zip(done.stderr.splitlines(), skipped.items(), strict=True):
        assert note.startswith(f'linalgctl: a.csv:{line}: "{start}')
        assert note.endswith("is skipped")


def test_one_note_stands_for_the_headings_after_the_first_hundred(shell):
    notes = shell.run(
        "det", shell.write("a.csv", "x,y\n" * 5000 + "1,2\n3,4\n")
    ).stderr.splitlines()
    assert notes[100:] == ["linalgctl: a.csv:5000: so is every line up to this one"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,1\n1,0\n2,3\n", [[0, 1], [1, 0], [2, 3]]),
        ("1.234 2.345\n", [[1.234, 2.345]]),
        ("1,234;2,345\n", [[1.234, 2.345]]),
        ("nan,inf\n-Inf,NaN\n", [[np.nan, np.inf], [-np.inf, np.nan]]),
        (
            "1+2j,-3i\n(1e-2-1e+2j),4\n1 - 2i,2+i",
            [[1 + 2j, -3j], [0.01 - 100j, 4], [1 - 2j, 2 + 1j]],
        ),
    ],
)
def test_numbers(shell, text, expected):
    assert_array_equal(shell.read(shell.write("a.csv", text)), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n \n", ": it holds no numbers"),
        ("x,y\n", ":1: the file ends without a row of numbers"),
        ("1,2,3\n4,5,6\n7", ":3: the row has 1 cell, but line 1 has 3"),
        ("1,2\n3,4,5\n", ":2: the row has 3 cells, but line 1 has 2"),
        ("a,1,2,3\nb,4,5,6\nc,7\n", ":3: the row has 2 cells"),
        ("1,2\r\n\r\n3,\r\n", ":3: column 2 is empty"),
        (",1\n3,4\n", ":1: column 1 is empty"),
        ("1\t\t2\n\t3\t4\n", ":1: column 2 is empty"),
        ("x,y,z\n1,2,\n3,4,\n", ':1: column 3, "z", has no values'),
        ("#DIV/0!,2\n3,4\n", ':1: "#DIV/0!" in column 1 is not a number'),
        ("1\n#N/A\n3\n", ':2: "#N/A" in column 1'),
        ("###,2\n3,4\n", ':1: "###" in column 1'),
        ("n/a\n1\n2\n", ':1: "n/a" in column 1'),
        ("about 1,2\n3,4\n", ':1: "about 1" in column 1'),
        ("1,$2\n3,$4\n", ':1: "$2" in column 2'),
        ("1,(2)\n3,4\n", ':1: "(2)" in column 2'),
        ("1,2\n3,1e999\n", ':2: "1e999" in column 2'),
        ("1,2\n3,4\nTotal,6\n", ':3: "Total" in column 1'),
        ("1,5;2\n3;4.25\n", ':2: "4.25" has a decimal point, but "1,5" on line 1 has a decimal co'),
        ("0,1\n1.0,2.5\n3.0,4.0\n", ":1: the row is ambiguous: it may name the columns"),
        (",x,y\n7,1,2\n9,3,4\n", ":1: column 1 has no name"),
        ("1,2\n3,4 €\n", ':2: "4 €" in column 2'),
        ("1,2\n3,4\u200b\n", ':2: "4\\u200b" in column 2'),
        ("1,2\n3,4 €\n".encode("utf-16"), ':2: "4 €" in column 2'),
        ("1,2".encode("utf-16")[:-1], ": it starts as UTF-16 text, but is damaged or cut short"),
        (
            b"\xff\xfe1\0\0\xd81\0",
            ": it starts as UTF-16 text, but is damaged or cut short at byte 4",
        ),
        ("PK\3\4", ": it is a zip archive"),
        ("1\0,\0", ": byte 1 is zero, so it is not text"),
    ],
)
def test_a_broken_file_is_named(shell, text, message):
    assert f"linalgctl: a.csv{message}" in shell.refusal("det", shell.write("a.csv", text))


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("1.234;5\n", [[1.234, 5]], [[1234, 5]]),
        ("1,234\t5\n", [[1234, 5]], [[1.234, 5]]),
        ('"1,234",5\n', [[1234, 5]], [[1.234, 5]]),
        ("9,05\n8,5\n", [[9, 5], [8, 5]], [[9.05], [8.5]]),
    ],
)
def test_a_doubtful_mark_is_named_and_can_be_settled(shell, text, with_point, with_comma):
    message = shell.refusal("det", shell.write("a.csv", text))
    assert all(part in message for part in ("a.csv:1: ", "is ambiguous", "--decimal comma"))
    assert shell.read("a.csv", "--decimal", "point").tolist() == with_point
    assert shell.read("a.csv", "--decimal", "comma").tolist() == with_comma


@pytest.mark.parametrize(("text", "x"), [("9,5\n8,25\n", [19, 8.25]), ("b\n9,5\n8\n", [19, 8])])
def test_a_column_with_decimal_commas_is_not_taken_for_two(shell, text, x):
    files = shell.write("a.csv", "0,5;0\n0;1\n"), shell.write("b.csv", text)
    message = shell.refusal("solve", *files)
    assert "b.csv:" in message
    assert "--decimal comma" in message
    assert shell.result("solve", *files, "--decimal", "comma").tolist() == x


@pytest.mark.parametrize(("name", "cause"), [("none.csv", "No such file"), (".", "Is a directory")])
def test_a_file_that_cannot_be_read(shell, name, cause):
    assert f"{name}: cannot read it: {cause}" in shell.refusal("det", name)
