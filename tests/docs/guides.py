"""The code in the README and the guides.

guides.py write FOLDER   writes the C++ fragments, each whole program with its page's output, and the CMake
guides.py run COMMAND    runs the Python and the command's lines; or any further arguments, on the same inputs
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
SUFFIXES = {"cpp": "cpp", "c": "c", "fortran": "f90"}


def blocks(*languages):
    """Page, line, language, code, whether it is in a list, and the text block that comes next."""
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        found = list(re.finditer(r"^( *)```(\w*)\n(.*?)^\1```$", text, re.M | re.S))
        for block, after in zip(found, found[1:] + [None]):
            if block[2] in languages:
                line = text.count("\n", 0, block.start(3)) + 1
                output = after[3] if after and after[2] == "text" else None
                yield page, line, block[2], block[3], bool(block[1]), output


def write(folder):
    folder.mkdir(exist_ok=True)
    examples = "".join("".join(path.read_text().split()) for path in ROOT.glob("apps/examples/*.cpp"))
    fragments = []
    for page, line, language, code, in_list, output in blocks(*SUFFIXES, "cuda"):
        if output is not None:
            (folder / f"{page.stem}.{SUFFIXES[language]}").write_text(code)
            (folder / f"{page.stem}.{SUFFIXES[language]}.txt").write_text(output)
        elif in_list:
            assert "".join(code.split()) in examples, f"{page}:{line} is not part of an example"
        else:
            start = "" if "Runtime runtime" in code else "Runtime runtime;"
            body = re.sub(r"^#include.*", "", code, flags=re.M)
            scope = f'{{\n#line {line} "{page}"\n{body}}}'
            fragment = f'run("{language}", "{page.name}:{line}", [&] {{ {start} {scope}}});\n'
            fragments.append(
                fragment if language == "cpp" else f"#ifdef TESSERA_WITH_CUDA\n{fragment}#endif\n"
            )
    (folder / "fragments.inc").write_text("".join(fragments))
    for _, _, _, code, _, _ in blocks("cmake"):
        (folder / ("fetch.cmake" if "FetchContent" in code else "find.cmake")).write_text(code)


def run_with_inputs(place, command):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        matrix = (ROOT / "samples/grid.mtx").read_bytes()
        rows = int(re.search(rb"^\d+", matrix, re.M)[0])
        (folder / "A.mtx").write_bytes(matrix)
        (folder / "A.mtx.gz").write_bytes(gzip.compress(matrix))
        (folder / "b.txt").write_text("".join(f"{i % 7}\n" for i in range(rows)))
        shutil.copytree(ROOT / "samples", folder / "samples")
        shutil.copy(ROOT / "samples/harvest.csv", folder / "table.csv")
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "TESSERA_PROFILE": str(folder / "profile.json")},
            text=True,
            capture_output=True,
        )
    assert done.returncode == 0, f"{place}: {done.stdout}{done.stderr}"
    return done.stdout


def run(command, program):
    if program:
        assert run_with_inputs("fragments", program)
        return
    os.environ["PATH"] = f"{command.parent}:{os.environ['PATH']}"
    pages = {}
    for page, _, _, code, _, output in blocks("python"):
        codes, outputs = pages.setdefault(page, ([], []))
        codes.append(code)
        outputs.append(output or "")
    for page, (codes, outputs) in pages.items():
        # Calibration is cut down to one law, since all of it takes minutes and has a test of its own.
        script = "".join(codes).replace("calibrate()", "calibrate(only='blas.rotg/')")
        printed = run_with_inputs(page, [sys.executable, "-B", "-W", "error::RuntimeWarning", "-c", script])
        assert printed == "".join(outputs), f"{page} prints\n{printed}"
    for page, line, _, code, _, _ in blocks("sh"):
        script = "".join(re.findall(r"^tessera (?!check +#).*\n", code, re.M))
        run_with_inputs(
            f"{page}:{line}",
            ["bash", "-ec", script.replace("tessera calibrate", "tessera calibrate --only blas.rotg/")],
        )


def check_links():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ], f"{page} links to {path}#{anchor}"


if sys.argv[1] == "write":
    write(Path(sys.argv[2]))
else:
    check_links()
    run(Path(sys.argv[2]), sys.argv[3:])
