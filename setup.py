"""Puts the library, its StarPU and the command into the Python package. tools/install builds them."""

import re
import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from wheel.bdist_wheel import bdist_wheel

ROOT = Path(__file__).parent


class WithLibrary(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        prefix = Path(self.build_lib, "tessera", "native")
        shutil.rmtree(prefix, ignore_errors=True)
        subprocess.run([ROOT / "tools" / "install", prefix, "--strip", "--component", "runtime"], check=True)
        # A wheel cannot hold the link that the loader looks for.
        for link in [path for path in prefix.rglob("*") if path.is_symlink()]:
            link.resolve().replace(link)


class ForAnyPython(bdist_wheel):  # type: ignore[misc]
    def finalize_options(self) -> None:
        self.distribution.has_ext_modules = lambda: True
        super().finalize_options()

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r"project\(tessera VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0],
    cmdclass={"build_py": WithLibrary, "bdist_wheel": ForAnyPython},
    options={"build": {"build_base": "build-wheel"}},
)
