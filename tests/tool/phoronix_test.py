"""Makes the Phoronix profile and treats it as the suite does. The argument is the built tool."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

GENERATOR = Path(__file__).resolve().parents[2] / "phoronix/make_profile.py"
TOOL = Path(sys.argv.pop(1)).resolve()


class Profile(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="isobit's $profile ")))
        self.profile, self.home = self.scratch / "profile", self.scratch / "home"
        self.home.mkdir()
        self.log = self.home / "log"
        path = f"{TOOL.parent}:{os.environ['PATH']}"
        self.environment = os.environ | {"HOME": str(self.home), "LOG_FILE": str(self.log), "PATH": path}

    def generate(self, *options):
        subprocess.run([sys.executable, GENERATOR, self.profile, "--tool", TOOL, *options], check=True)
        return ElementTree.parse(self.profile / "test-definition.xml")

    def shell(self, command, status_file):
        result = subprocess.run(command, shell=True, cwd=self.home, env=self.environment, capture_output=True)
        self.assertEqual(int((self.home / status_file).read_text()), result.returncode, result.stderr)
        return result.returncode

    def install(self):
        return self.shell("sh ../profile/install.sh", "install-exit-status")

    def run_case(self, platform="CPU", case="Sum_1D_f32"):
        """The status, and the numbers that the results template finds."""
        test = ElementTree.parse(self.profile / "test-definition.xml")
        words = ["./" + test.findtext(".//Executable"), test.findtext(".//Default/Arguments")]
        words += [test.findtext(f".//Entry[Name='{name}']/Value") for name in (platform, case)]
        status = self.shell(" ".join(words), "test-exit-status")
        template = ElementTree.parse(self.profile / "results-definition.xml").findtext(".//OutputTemplate")
        pattern = r"(\S+)".join(map(re.escape, template.split("#_RESULT_#")))
        return status, [float(number) for number in re.findall(f"^{pattern}$", self.log.read_text(), re.MULTILINE)]

    def test_menus_follow_the_tool(self):
        menus = {
            option.findtext("DisplayName"): [name.text for name in option.iter("Name")]
            for option in self.generate().iter("Option")
        }
        cases = json.loads(subprocess.check_output([TOOL, "bench", "--list", "--json"]))["cases"]
        self.assertEqual(menus, {"Platform": ["OpenCL", "CUDA", "CPU"], "Benchmark": [case["name"] for case in cases]})

    def test_a_case_gives_one_time_and_names_its_device(self):
        self.generate("--size", "quick")
        self.assertEqual(self.install(), 0)
        status, (time,) = self.run_case()
        self.assertEqual(status, 0)
        self.assertGreater(time, 0)
        self.assertRegex((self.home / "pts-footnote").read_text(), r"\ADevice: cpu, \S.*\. Size: quick\..*\Z")

    def test_a_missing_device_gives_no_time(self):
        self.generate("--size", "quick")
        self.install()
        self.environment["ISOBIT_CUDA"] = "/nonexistent.so"
        self.assertEqual(self.run_case("CUDA"), (1, []))
        self.assertRegex(self.log.read_text(), "ERROR: .*cuda")

    def test_a_case_that_is_not_ok_gives_no_time(self):
        self.generate()
        self.install()
        stand_in = self.home / "tool"
        for status, code in [("wrong", 1), ("crashed", 1), ("timeout", 0), ("unsupported", 0), ("ok", 130)]:
            run = dict.fromkeys(["device", "hardware", "driver", "size", "numerics"], "any")
            run |= {"errors": [], "cases": [{"status": status, "message": "why", "median_us": 1}]}
            document = json.dumps({"isobit_version": "0", "runs": [run]})
            stand_in.unlink()
            stand_in.write_text(f"#!/bin/sh\necho '{document}'\nexit {code}\n")
            stand_in.chmod(0o755)
            self.assertEqual(self.run_case(), (1, []), status)
            self.assertIn("status 130" if status == "ok" else f"{status}: why", self.log.read_text())

    def test_an_archive_is_pinned(self):
        archive = self.home / "isobit-0.tar.gz"
        archive.write_bytes(b"pinned")
        url = "https://example.invalid/a?b&c=<d>"
        self.generate("--archive", archive, "--url", url)
        package = ElementTree.parse(self.profile / "downloads.xml").find(".//Package")
        self.assertEqual(
            {field.tag: field.text for field in package},
            {"URL": url, "SHA256": hashlib.sha256(b"pinned").hexdigest(), "FileName": archive.name, "FileSize": "6"},
        )
        archive.write_bytes(b"another")
        self.assertNotEqual(self.install(), 0)
        self.assertFalse((self.home / "source").exists())
        self.generate()
        self.assertFalse((self.profile / "downloads.xml").exists())


unittest.main()
