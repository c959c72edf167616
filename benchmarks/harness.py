"""What the benchmarks share: arguments, resumable results, and a description of the machine."""

import argparse
import gzip
import io
import json
import platform
import random
import re
import shutil
import string
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from atomlink import api
from atomlink.machine import memory_gigabytes, usable_cores


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    arguments.add_argument("data", metavar="DATA_DIR", type=Path, help="holds the releases, or releases/")
    arguments.add_argument("--work", type=Path, help="keep lakes and results here, and resume from them")
    return arguments


def find_release(data: Path, name: str) -> Path:
    for folder in (data / "releases" / name, data / name):
        if folder.is_dir():
            return folder
    sys.exit(f"There is no release {name} in {data}.")


def prepare_for_training(files: Path, lake: Path) -> dict[str, Any]:
    """Run the Spark stages on a release. Returns the arguments that name it to the API."""
    place: dict[str, Any] = {"lake": lake, "release": files.name}
    api.ingest(files, **place)
    for stage in (api.pairs, api.features):
        stage(**place)
    return place


class Atom(NamedTuple):
    source: str
    code: str
    concept: str
    term: str


def release_atoms(release: Path) -> Iterator[Atom]:
    parts = b"".join(gzip.decompress(part.read_bytes()) for part in sorted(release.glob("META/MRCONSO*.gz")))
    for line in io.StringIO(parts.decode()):
        fields = line.split("|")
        if fields[11] != "SRC" and fields[16] == "N":
            yield Atom(fields[11], fields[13], fields[0], fields[14])


def rows_of(file: Path) -> list[dict[str, str]]:
    header, *lines = gzip.decompress(file.read_bytes()).decode().split("\n")[:-1]
    return [dict(zip(header.split("\t"), line.split("\t"), strict=True)) for line in lines]


def mistyped(text: str, rng: random.Random) -> str:
    """With one letter left out, put in, replaced, or swapped with the next."""
    places = [at for at, letter in enumerate(text) if letter.isalpha()] or [0]
    at, letter = rng.choice(places), rng.choice(string.ascii_lowercase)
    before, here, after = text[:at], text[at : at + 1], text[at + 1 :]
    return before + rng.choice([after, letter + here + after, letter + after, after[:1] + here + after[1:]])


def ask_peer(peer: str, names: list[tuple[str, str]], terms: list[str], work: Path) -> dict[str, Any]:
    """Each term's code, and the seconds that the peer took."""
    # No peer weighs a name by its uses, so each name keeps only the code that it has most often.
    votes = defaultdict(Counter)
    for name, code in names:
        votes[name][code] += 1
    usual = [(name, own.most_common(1)[0][0]) for name, own in votes.items()]
    return run_peer(peer, {"names": usual, "terms": terms}, work)


def run_peer(peer: str, task: dict[str, Any], work: Path) -> dict[str, Any]:
    folder, uv = work / peer, shutil.which("uv") or Path(__file__).parents[1] / ".tools/bin/uv"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "task.json").write_text(json.dumps(task))
    script = Path(__file__).absolute().with_name("link_peers.py")
    command = [uv, "run", "--quiet", "--python", sys.executable, "--script", script, peer, "task.json"]
    subprocess.run(command, cwd=folder, check=True)
    return json.loads((folder / "task.out").read_text())


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{usable_cores()} cores of {model[1] if model else platform.machine()}, {memory_gigabytes()} GiB"


class Sample(NamedTuple):
    """Of all a command's processes together, since it started."""

    seconds: float
    core_seconds: float
    memory: int


def cost_of(samples: Sequence[Sample]) -> dict[str, float]:
    return {
        "seconds": round(samples[-1].seconds - samples[0].seconds, 1),
        "core_minutes": round((samples[-1].core_seconds - samples[0].core_seconds) / 60, 1),
        "peak_gb": round(max(own.memory for own in samples) / 1e9, 1),
    }


def run_command(*arguments: object) -> tuple[dict[str, Any], dict[str, float]]:
    """An atomlink command's result, and the time, CPU time and peak memory of all its processes."""
    summary, samples = sample_command(*arguments)
    return summary, cost_of(samples)


def sample_command(*arguments: object) -> tuple[dict[str, Any], list[Sample]]:
    started, samples, busy = time.perf_counter(), [Sample(0, 0, 0)], {}
    with tempfile.TemporaryFile() as output:
        command = psutil.Popen(
            [sys.executable, "-m", "atomlink", *map(str, arguments), "--json"], stdout=output
        )
        while command.poll() is None:
            with suppress(psutil.Error):
                family = [command, *command.children(recursive=True)]
                busy |= {own.pid: sum(own.cpu_times()[:2]) for own in family}
                memory = sum(own.memory_info().rss for own in family)
                samples.append(Sample(time.perf_counter() - started, sum(busy.values()), memory))
            time.sleep(0.1 if time.perf_counter() < started + 30 else 0.5)
        if command.returncode:
            sys.exit(f"atomlink {arguments[0]} failed.")
        output.seek(0)
        summary = json.load(output)
    if summary.get("skipped"):
        sys.exit(f"{arguments[0]} was up to date, so nothing was measured. Use an empty --work folder.")
    return summary, [*samples, Sample(time.perf_counter() - started, sum(busy.values()), 0)]


def _warn_of_stolen_time(name: str, before: Any) -> None:
    """A virtual machine's host may give its cores to others, and then no time means much."""
    spent = {kind: now - getattr(before, kind) for kind, now in psutil.cpu_times()._asdict().items()}
    if (share := spent.get("steal", 0) / max(sum(spent.values()), 1)) > 0.03:
        print(f"{name}: the host took {share:.0%} of the CPU time. Measure this again.", flush=True)


class Results:
    """Measurements by name. Each is saved as it finishes, so that a long benchmark can resume."""

    def __init__(self, work: Path | None, benchmark: str) -> None:
        self._scratch = None if work else tempfile.TemporaryDirectory(prefix="atomlink-benchmark-")
        self.work = Path(self._scratch.name) if self._scratch else Path(str(work)).absolute()
        self.work.mkdir(parents=True, exist_ok=True)
        self._file = self.work / f"{benchmark}.json"
        self.values: dict[str, Any] = json.loads(self._file.read_text()) if self._file.exists() else {}

    def measure(self, name: str, measurement: Callable[[], Any]) -> Any:
        if name not in self.values:
            before = psutil.cpu_times()
            self.values[name] = measurement()
            _warn_of_stolen_time(name, before)
            self._file.write_text(json.dumps(self.values, indent=1))
        print(f"{name}: {json.dumps(self.values[name])}", flush=True)
        return self.values[name]
