"""Writes the generated files. With --check, it only names those that are stale."""

import sys
from pathlib import Path

from generator import description, files


def main() -> None:
    sources = (Path(name).read_text() for name in (files.OPERATIONS, files.FUNCTIONS))
    texts = files.render(description.read(*sources), Path())
    stale = []
    for name, text in texts.items():
        path, fresh = Path(name), files.formatted(name, text)
        if not path.exists() or path.read_text() != fresh:
            stale.append(name)
            if "--check" not in sys.argv:
                path.write_text(fresh)
    if stale and "--check" in sys.argv:
        sys.exit(f"These are stale, so run scripts/generate: {', '.join(stale)}")


main()
