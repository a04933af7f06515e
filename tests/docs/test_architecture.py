import re
from pathlib import Path

import isobit as ib

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def test_the_worked_example_shows_real_output(capsys):
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], {"ib": ib})
    printed, shown = capsys.readouterr().out, re.findall(r"```text\n(.*?)```", PAGE, re.S)
    assert len(shown) == 2 and all(block in printed for block in shown)


def test_the_files_that_it_names_exist():
    files = [
        path.as_posix()
        for folder in ("src", "include", "tools", "tests", "python", "scripts")
        for path in (ROOT / folder).rglob("*")
    ]
    names = set(re.findall(r"`([\w/]+\.(?:[ch]pp|py|sh))`", PAGE))
    assert len(names) > 30 and [name for name in names if not any(it.endswith(f"/{name}") for it in files)] == []
