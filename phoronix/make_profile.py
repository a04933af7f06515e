#!/usr/bin/env python3
"""Write a Phoronix Test Suite profile whose Benchmark menu is the tool's list of cases."""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).parent
PLATFORMS = ["OpenCL", "CUDA", "CPU"]
DESCRIPTION = (
    "isobit is an array library that fuses and compiles NumPy-style code at run time for the CPU, CUDA and OpenCL. "
    "Each result is the median time of one case, whose output is checked against a reference."
)


def element(tag: str, *children: ElementTree.Element, **fields: str) -> ElementTree.Element:
    """An element with a child for each field, then `children`. The suite's schemas fix the order."""
    parent = ElementTree.Element(tag)
    for name, text in fields.items():
        ElementTree.SubElement(parent, name).text = text
    parent.extend(children)
    return parent


def write_xml(path: Path, *children: ElementTree.Element) -> None:
    """Write one of the suite's documents."""
    root = element("PhoronixTestSuite", *children)
    ElementTree.indent(root)
    path.write_bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")


def menu(title: str, entries: dict[str, str]) -> ElementTree.Element:
    """An option. The suite hands the chosen value to a shell."""
    rows = (element("Entry", Name=name, Value=shlex.quote(value)) for name, value in entries.items())
    return element("Option", element("Menu", *rows), DisplayName=title, Identifier=title.lower())


def write_definitions(folder: Path, version: str, cases: list[str], size: str, dependencies: str) -> None:
    """Write what the test is, and how to find its result."""
    write_xml(
        folder / "test-definition.xml",
        element(
            "TestInformation",
            Title="isobit",
            AppVersion=version,
            Description=DESCRIPTION,
            ResultScale="Microseconds",
            Proportion="LIB",
            Executable="isobit",
            TimesToRun="3",
        ),
        element(
            "TestProfile",
            Version=version,
            SupportedPlatforms="Linux",
            SoftwareType="Benchmark",
            TestType="System",
            Status="Unverified",
            SupportedArchitectures="x86_64",
            ExternalDependencies=dependencies,
            Maintainer="isobit",
        ),
        element(
            "TestSettings",
            element("Default", Arguments=size),
            menu("Platform", {name: name.lower() for name in PLATFORMS}),
            menu("Benchmark", {name: name for name in cases}),
        ),
    )
    write_xml(
        folder / "results-definition.xml",
        element("ResultsParser", OutputTemplate="Median time: #_RESULT_# us", LineHint="Median time:"),
    )


def write_installer(folder: Path, archive: Path | None, url: str) -> None:
    """Write install.sh, which holds the executable too, and pin the archive if there is one."""
    name, checksum = "", ""
    (folder / "downloads.xml").unlink(missing_ok=True)
    if archive:
        contents = archive.read_bytes()
        name, checksum = archive.name, hashlib.sha256(contents).hexdigest()
        package = element("Package", URL=url, SHA256=checksum, FileName=name, FileSize=str(len(contents)))
        write_xml(folder / "downloads.xml", element("Downloads", package))
    words = {
        "ARCHIVE": shlex.quote(name),
        "CHECKSUM": shlex.quote(checksum),
        "RUNNER": (HERE / "run_case.py").read_text().rstrip(),
    }
    installer = folder / "install.sh"
    installer.write_text(re.sub("@([A-Z]+)@", lambda word: words[word[1]], (HERE / "install.sh").read_text()))
    installer.chmod(0o755)


def main() -> None:
    """Read the command line, ask the tool for its cases and write the profile."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the profile's folder, such as test-profiles/local/isobit")
    parser.add_argument("--tool", default="isobit", help="the command that lists the cases (default: isobit)")
    parser.add_argument("--cases", default="suite", help="a selection, as for isobit bench (default: suite)")
    parser.add_argument("--size", default="classic", choices=["quick", "classic", "large"], help="(default: classic)")
    parser.add_argument("--archive", type=Path, help="a source archive to build, in place of an installed isobit")
    parser.add_argument("--url", default="", help="where the suite can download that archive")
    options = parser.parse_args()
    if options.url and not options.archive:
        parser.error("--url needs --archive, for its checksum")
    if options.archive and not re.fullmatch(r"\w[\w.+-]*\.tar\.gz", options.archive.name, re.ASCII):
        parser.error("--archive must have a plain name that ends in .tar.gz, as the suite puts it into commands")

    try:
        command = [options.tool, "bench", "--list", "--json", "--", options.cases]
        listing = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        options.folder.mkdir(parents=True, exist_ok=True)
        write_installer(options.folder, options.archive, options.url)
        dependencies = "python, build-utilities, cmake" if options.archive else "python"
        cases = [case["name"] for case in listing["cases"]]
        write_definitions(options.folder, listing["isobit_version"], cases, options.size, dependencies)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
