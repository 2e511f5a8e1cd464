"""A run's files, published together. What they replace moves to earlier/, and no work is overwritten."""

import hashlib
import json
import shutil
from dataclasses import astuple, dataclass, field
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock

from afa_lib.companion.writing import write_atomically

MANIFEST = ".published.json"
MANIFEST_KEYS = ("campaign", "run", "rounds", "digests")  # a stored format, in the order of Manifest's fields
STAGING = ".staging"
EARLIER = "earlier"
REPORT = "report.html"
THE_LIST = "the shopping list"
THE_REPORT = "the report"


class Result(NamedTuple):
    what: str  # such as "every row's cluster"
    content: bytes
    round: int = 0  # a file of one round stays while later rounds go on; 0 for one that every run replaces


@dataclass
class Manifest:
    """What was last published in a folder."""

    campaign: str | None = None  # None while the results have no name
    run: int = 0
    rounds: dict[str, int] = field(default_factory=dict)  # of each file, by its name
    digests: list[str] = field(default_factory=list)  # of all files ever published there

    @classmethod
    def of(cls, folder: Path) -> "Manifest":
        if (folder / MANIFEST).is_file():
            try:
                return cls(*itemgetter(*MANIFEST_KEYS)(json.loads((folder / MANIFEST).read_bytes())))
            except (ValueError, KeyError, TypeError):
                raise ValueError(
                    f"{folder / MANIFEST} is damaged. It holds no answer, and only tells our files from "
                    "those that you have changed. Delete it, and move the old results out of its folder, "
                    "all but account.json; any that stay are kept, and the new ones get a number."
                ) from None
        return cls(digests=[path.read_text() for path in folder.glob(".*.sha256")])  # as format 2 kept them

    def is_untouched(self, path: Path) -> bool:
        return path.is_file() and digest_of(path.read_bytes()) in self.digests

    def name_for(self, folder: Path, name: str) -> str:
        """`name`, unless someone has changed the file of that name: then "name (2)", and so on."""
        path = first = folder / name
        for n in count(2):
            if not path.exists() or self.is_untouched(path):
                break
            path = first.with_stem(f"{first.stem} ({n})")
        return path.name


def locked(home: Path) -> BaseFileLock:
    """The system releases this lock when its process ends, so a run that is killed leaves none."""
    return FileLock(home.with_name(f".{home.name}.lock"))


def publish(
    folder: Path, results: dict[str, Result], campaign: str | None, this_round: int
) -> dict[str, Path]:
    """Put the results in the folder, and return where each went, by what it holds.

    All are written to disk before anything is replaced. Then the old files leave, the report first, and the
    new ones arrive, the report last. So no old file stands beside a new one, and a report means a whole run.
    """
    manifest = Manifest.of(folder)
    results = {manifest.name_for(folder, name): result for name, result in results.items()}
    is_changed = not all(
        (folder / name).exists() and (folder / name).read_bytes() == result.content
        for name, result in results.items()
    )
    manifest.run += is_changed
    # A second copy of the report is for links: JupyterLab never reloads an open tab.
    results |= {f"report_run_{manifest.run}.html": one for one in results.values() if one.what == THE_REPORT}
    stale = {name for name, number in manifest.rounds.items() if number in (0, this_round)}
    leaving = {name for name in stale.union(results) if manifest.is_untouched(folder / name)}
    if is_changed or leaving != set(results):
        manifest.campaign = campaign
        staging = folder / STAGING
        earlier = next(path for n in count(1) if not (path := folder / EARLIER / str(n)).exists())
        try:
            for name, result in results.items():
                write_atomically(staging / name, result.content)
                manifest.rounds[name] = result.round
                manifest.digests.append(digest_of(result.content))
            stored = dict(zip(MANIFEST_KEYS, astuple(manifest), strict=True))
            write_atomically(folder / MANIFEST, json.dumps(stored).encode())
            out = [(folder / name, earlier / name) for name in sorted(leaving, key=_is_page, reverse=True)]
            _move_all(out + [(staging / name, folder / name) for name in sorted(results, key=_is_page)])
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return {result.what: folder / name for name, result in results.items()}


def _is_page(name: str) -> bool:
    return name.endswith(".html")


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """All or none. Windows does not move a file while a spreadsheet has it open."""
    for n, (source, target) in enumerate(moves):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        except OSError as error:
            for moved_from, moved_to in reversed(moves[:n]):
                moved_to.replace(moved_from)
            raise OSError(f"{source.name} cannot be replaced ({error}). Close it, and run again.") from None


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
