"""Usage: licenses.py CONDA TOOLCHAIN FOLDER

Writes to FOLDER/licenses the licence texts of the toolchain's packages that FOLDER has code of,
and an index that says which library came from which package.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# It is compiled into the programs, so no file in lib/ stands for it.
HEADER_ONLY = {"cli11"}
# GCC's packages have only their exception to the GPL. The linker's has the GPL itself, and the
# LGPL, which is libquadmath's licence.
GNU_PACKAGE, GNU_TEXTS = "ld_impl_linux-64", ("COPYING3", "COPYING.LIB")


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    license: str
    url: str
    files: list[Path]
    unpacked: Path


def installed_packages(prefix: Path) -> dict[str, Package]:
    records = (json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json")))
    return {
        record["name"]: Package(
            name=record["name"],
            version=record["version"],
            license=record.get("license", ""),
            url=record["url"],
            files=[prefix / name for name in record["files"]],
            unpacked=Path(record["extracted_package_dir"]),
        )
        for record in records
    }


def cached_texts(conda: str, package: Package) -> Path:
    """Conda installs no licences: they stay in its cache, which a user may have emptied since."""
    if not (package.unpacked / "info").is_dir():
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch, "env")
            create = [conda, "create", "--yes", "--quiet", "--prefix", str(prefix), package.url]
            subprocess.run(create, check=True, stdout=sys.stderr)
            package = installed_packages(prefix)[package.name]
    return package.unpacked / "info/licenses"


def texts_of(conda: str, package: Package, packages: dict[str, Package]) -> dict[Path, Path]:
    """Its licence files, by the names that their copies get."""
    cached = cached_texts(conda, package)
    texts = {path.relative_to(cached): path for path in cached.rglob("*") if path.is_file()}
    texts |= {Path(path.name): path for path in package.files if "/share/licenses/" in str(path)}
    if not texts:
        sys.exit(f"The package {package.name} has no licence text, so it cannot be shipped.")
    if "GCC-exception" in package.license:
        gnu = cached_texts(conda, packages[GNU_PACKAGE])
        texts |= {Path(name): gnu / name for name in GNU_TEXTS}
    return texts


def shipped_libraries(
    toolchain: Path, folder: Path, packages: dict[str, Package]
) -> dict[str, list[str]]:
    """The files of FOLDER/lib that are not ours, by the package that they came from."""
    owners = {path: package.name for package in packages.values() for path in package.files}
    shipped: dict[str, list[str]] = {name: [] for name in HEADER_ONLY}
    for library in sorted((folder / "lib").iterdir()):
        if library.name.startswith("liblinalgd"):
            continue
        owner = owners.get((toolchain / "lib" / library.name).resolve())
        if owner is None:
            sys.exit(f"{library} is from no package of the toolchain, so its licence is unknown.")
        shipped.setdefault(owner, []).append(library.name)
    return shipped


def gather(conda: str, toolchain: Path, folder: Path) -> None:
    packages = installed_packages(toolchain)
    index = ["The conda-forge packages whose code is here. Each has its licence in a folder.\n"]
    for name, libraries in sorted(shipped_libraries(toolchain, folder, packages).items()):
        package = packages[name]
        for relative, text in texts_of(conda, package, packages).items():
            copy = folder / "licenses" / name / relative
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, copy)
        index.append(f"\n{name} {package.version}: {package.license}\n")
        index.extend(f"  lib/{library}\n" for library in libraries)
    (folder / "licenses/INDEX.txt").write_text("".join(index))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    gather(sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]))
