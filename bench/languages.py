"""Measures each language's plugin in `rewire replay`, and prints the table of docs/writing-plugins.md.

A language's plugin is the mapper that `rewire new` makes, built by its printed steps; JavaScript's is the guide's.
Each time is the processor time of the host and of the process that compiles for it.
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
LANGUAGES = ["Rust", "Go", "Python", "JavaScript"]
# Two predicates of tests/go/plugins. The first should cost under a third of the second.
GO_PREDICATES = {
    "metadata": "Go, a predicate on metadata alone",
    "decoding": "Go, a predicate that decodes both objects",
}
SETTINGS = {"label": "app"}
# Each event goes through many watches, so that reading it counts for little.
WATCHES = 20


def build(rewire: str, language: str, scratch: Path) -> Path:
    folder = scratch / language / "by-label"
    scaffold = "python" if language == "JavaScript" else language.lower()
    steps = json.loads(subprocess.check_output([rewire, "new", folder, "--lang", scaffold, "-ojson"]))["next"][1:-1]
    if language == "JavaScript":
        guide = (REPOSITORY / "docs/writing-plugins.md").read_text()
        (folder / "plugin.js").write_text(re.findall(r"```js\n(.*?)```", guide, re.DOTALL)[0])
        steps = re.findall(r"^np[mx] .*", guide, re.MULTILINE)
    for step in steps:
        subprocess.run(step, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    source: str = re.findall(r"source: (.*)", (folder / "rewire.yaml").read_text())[0]
    return folder / source


def build_go_predicate(name: str, scratch: Path) -> Path:
    module = scratch / f"{name}.wasm"
    command = ["go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", str(module)]
    environment = {**os.environ, "GOOS": "wasip1", "GOARCH": "wasm"}
    subprocess.run(command, cwd=REPOSITORY / "tests/go/plugins" / name, env=environment, check=True)
    return module


def write_events(path: Path, count: int) -> None:
    """A Pod, and `count` updates of it that each change the label."""
    pod = json.loads((REPOSITORY / "bench/go/load/pod.json").read_text())
    with path.open("w") as file:
        for index in range(count + 1):
            pod["metadata"].update(namespace="a", name="web", resourceVersion=str(index + 1))
            pod["metadata"]["labels"]["app"] = f"app-{index % 2}"
            print(json.dumps({"type": "MODIFIED" if index else "ADDED", "object": pod}), file=file)


class Replay:
    def __init__(self, rewire: str, scratch: Path, events: int, runs: int) -> None:
        self.rewire = rewire
        self.scratch = scratch
        self.events = events
        self.runs = runs
        # The seconds for an event, by the name of the row.
        self.costs: dict[str, float] = {}
        write_events(scratch / "one.jsonl", 0)
        write_events(scratch / "many.jsonl", events)

    def row(self, name: str, source: str, settings: Any) -> str:
        inspect = [self.rewire, "inspect", source, "-ojson", "--cache-dir", str(self.scratch / "inspected")]
        report = json.loads(subprocess.check_output(inspect))
        used = {"plugin": "it", "settings": settings}
        role = {"mapper": used} if "mapper" in report["roles"] else {"predicates": [used], "mapper": "self"}

        self.configure(source, role, 1)
        cold = self.seconds("one.jsonl", is_cold=True)
        warm = self.seconds("one.jsonl")
        self.configure(source, role, WATCHES)
        each = (self.seconds("many.jsonl") - self.seconds("one.jsonl")) / self.events / WATCHES
        self.costs[name] = each
        return f"| {name} | {report['size'] / 1e6:.2f} MB | {cold:.1f} s | {warm * 1e3:.0f} ms | {each * 1e6:.1f} µs |"

    def configure(self, source: str, role: dict[str, Any], watches: int) -> None:
        pods = {"apiVersion": "v1", "kind": "Pod", **role}
        controllers = [{"name": f"c{index}", "for": pods} for index in range(watches)]
        config = {"version": 1, "plugins": {"it": {"source": source}}, "controllers": controllers}
        (self.scratch / "rewire.yaml").write_text(json.dumps(config))

    def seconds(self, events: str, is_cold: bool = False) -> float:
        """The least of the runs. A call that fails ends the measurement."""
        replay = [self.rewire, "replay", "-crewire.yaml", "-ojson", "--cache-dir=compiled", events]
        times = []
        for _ in range(self.runs):
            if is_cold:
                shutil.rmtree(self.scratch / "compiled", ignore_errors=True)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(replay, cwd=self.scratch, check=True, stdout=subprocess.DEVNULL)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
        return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rewire", help="a release build of the host")
    parser.add_argument("--languages", nargs="*", default=LANGUAGES, metavar="NAME", help="default: %(default)s")
    parser.add_argument(
        "--plugin",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "FILE", "SETTINGS"),
        help="one more row, for a mapper or a predicate that is built already, with its settings as JSON",
    )
    parser.add_argument("--events", type=int, default=5000, help="updates in a run (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="each time is the least of so many (default: %(default)s)")
    options = parser.parse_args()
    rewire = str(Path(shutil.which(options.rewire) or parser.error(f"{options.rewire} is no program")).resolve())

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        plugins = [(name, build(rewire, name, scratch), SETTINGS) for name in options.languages]
        if "Go" in options.languages:
            plugins += [(row, build_go_predicate(name, scratch), {}) for name, row in GO_PREDICATES.items()]
        plugins += [(name, Path(file).resolve(), json.loads(settings)) for name, file, settings in options.plugin]
        replay = Replay(rewire, scratch, options.events, options.runs)
        print("| Language | Size | First load | Later loads | An event |\n|---|--:|--:|--:|--:|")
        print(replay.row("the bundled `self`", "bundled:self", {}), flush=True)
        for name, path, settings in plugins:
            print(replay.row(name, str(path), settings), flush=True)
        if "Go" in options.languages:
            metadata, decoding = (replay.costs[row] for row in GO_PREDICATES.values())
            print(f"\nThe Go predicate on metadata costs {metadata / decoding:.2g} of the one that decodes.")


main()
