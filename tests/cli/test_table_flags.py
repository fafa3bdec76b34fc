"""--delimiter and --skip-rows settle what a table leaves in doubt."""

import pytest

SQUARE = [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "delimiter", "expected"),
    [
        ("1|2\n3|4\n", "|", SQUARE),
        ("1=2\n3=4\n", "=", SQUARE),
        ("1=2\n3=4\n", "a==", SQUARE),
        ("1\t2\n3\t4\n", "tab", SQUARE),
        ("1\t2\n3\t4\n", "\\t", SQUARE),
        ("1\t2\n3\t4\n", "\t", SQUARE),
        (" 1 \t2\n3   4\n", "space", SQUARE),
        ("sep=;\n1,2\n3,4\n", "comma", SQUARE),
        ("9,05\n8,5\n", ",", [[9, 5], [8, 5]]),
        ("9,05\n8,5\n", "semicolon", [[9.05], [8.5]]),
    ],
)
def test_a_delimiter(shell, text, delimiter, expected):
    assert shell.read(shell.write("a.csv", text), "--delimiter", delimiter).tolist() == expected


@pytest.mark.parametrize(
    ("text", "count", "expected"),
    [
        ("2023,2024\n1,2\n3,4\n", 1, SQUARE),
        ("# made by hand\n\n10 kg,20 kg\r\n1,2\n3,4\n", 3, SQUARE),
        ('1;2;"3\n' * 5 + "1,2\n3,4\n", 5, SQUARE),
        ("sep=|\n7|8\n1|2\n3|4\n", 2, SQUARE),
        ("0,1\n1.0,2.0\n3.0,4.0\n", 1, SQUARE),
        ("0,1\n1.0,2.0\n3.0,4.0\n", 0, [[0, 1], *SQUARE]),
    ],
)
def test_skipped_lines_are_counted_as_an_editor_does_and_get_no_note(shell, text, count, expected):
    assert shell.read(shell.write("a.csv", text), "--skip-rows", count).tolist() == expected
    assert shell.run("svdvals", "a.csv", "--skip-rows", count).stderr == ""


def test_row_numbers_under_a_skipped_header_are_still_left_out(shell):
    name = shell.write("a.csv", ",x,y\n0,1,2\n1,3,4\n")
    assert shell.read(name, "--skip-rows", 1).tolist() == SQUARE


def test_no_other_line_is_taken_for_a_heading(shell):
    name = shell.write("a.csv", "l.5,2.O\n1,2\n3,4\n")
    assert 'a.csv:1: "l.5" in column 1 is not a' in shell.refusal("det", name, "--skip-rows", 0)


def test_an_operands_own_value_goes_before_that_for_all(shell):
    files = shell.write("a.csv", "7|8\n2|0\n0|4\n"), shell.write("b.csv", "1,5\n2\n")
    flags = ["--skip-rows", "b=0", "--skip-rows", "1", "--delimiter", ";", "--delimiter", "a=|"]
    assert shell.result("solve", *flags, *files).tolist() == [0.75, 0.5]


@pytest.mark.parametrize(
    ("text", "advice", "flags"),
    [
        ("1:2\n3:4\n", "give --delimiter", ["--delimiter", ":"]),
        ("\n10 kg,20 kg\n1,2\n3,4\n", "give --skip-rows 2", ["--skip-rows", 2]),
        ("0,1\n1.0,2.0\n3.0,4.0\n", "give --skip-rows 1", ["--skip-rows", 1]),
    ],
)
def test_a_refusal_names_the_flag_that_settles_it(shell, text, advice, flags):
    assert advice in shell.refusal("det", shell.write("a.csv", text))
    assert shell.read("a.csv", *flags).tolist() == SQUARE


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--delimiter", "||", '--delimiter: "||" is not comma, semicolon'),
        ("--delimiter", ".", '--delimiter: "." is not'),
        ("--delimiter", "e", '--delimiter: "e" is not'),
        ("--delimiter", "§", '--delimiter: "§" is not'),
        ("--delimiter", "a=", '--delimiter: "" is not'),
        ("--skip-rows", "-1", '--skip-rows: "-1" is not a number of lines'),
        ("--skip-rows", "a=", '--skip-rows: "" is not a number of lines'),
        ("--skip-rows", "b=1", '--skip-rows: det has no operand "b"; it has a'),
        ("--skip-rows", "2", "a.csv: it holds no numbers after --skip-rows 2"),
    ],
)
def test_a_bad_value_is_named(shell, flag, value, message):
    assert message in shell.refusal("det", shell.write("a.csv", "1,2\n3,4\n"), flag, value)
