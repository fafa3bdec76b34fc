"""The parser of a command, and the kinds of flag that several have."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from typing import Any


def parser_of(
    command: str, description: str | None, epilog: str | None = None
) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"bench/run {command}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=epilog,
    )


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
        return text

    return parse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def add_list(
    parser: argparse.ArgumentParser, flag: str, item: Callable[[str], Any], text: str
) -> None:
    """A flag that takes items between commas, and may be repeated."""

    def parse(value: str) -> list[Any]:
        return [item(part) for part in value.split(",")]

    parser.add_argument(flag, type=parse, action="extend", metavar="LIST", help=text)


def add_device(parser: argparse.ArgumentParser) -> None:
    def device(text: str) -> str:
        if not re.fullmatch(r"cpu|cuda:\d+", text):
            raise argparse.ArgumentTypeError(f"{text!r} is neither cuda:N nor cpu")
        return text

    parser.add_argument(
        "--device", type=device, default="cuda:0", help="cuda:N or cpu (default: %(default)s)"
    )
