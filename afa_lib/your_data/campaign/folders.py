"""Where things are: the user's files, and the one folder of a campaign's name."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from afa_lib.your_data.campaign.account import Account
from afa_lib.your_data.campaign.results import Manifest
from afa_lib.your_data.campaign.stored import load_account
from afa_lib.your_data.tables.options import names

EXAMPLE = "example"  # the name of the campaign that a notebook runs on its example


def as_name(text: str) -> str:
    """A campaign's name in a form that any file system takes for a folder."""
    return re.sub(r"[^\w-]+", "_", text[:40])


def is_same_name(a: str, b: str) -> bool:
    return as_name(a).casefold() == as_name(b).casefold()


def folder_of(home: Path, name: str) -> Path:
    """The first campaign has the folder `home`, and each further one has home-NAME."""
    further = home.with_name(f"{home.name}-{as_name(name)}")
    in_any_case = (path for path in home.parent.glob("*") if path.name.casefold() == further.name.casefold())
    further = next(in_any_case, further)
    if owner := _owner_of(home):
        return home if is_same_name(owner, name) else further
    return further if _owner_of(further) or name == EXAMPLE else home


def _owner_of(folder: Path) -> str | None:
    account = load_account(folder)
    return account.campaign if account else Manifest.of(folder).campaign


def campaigns_beside(home: Path) -> list[Account]:
    """The accounts of all this notebook's campaigns, to be read only. A copy of a folder is no campaign."""
    accounts = []
    for folder in [home, *sorted(home.parent.glob(f"{home.name}-*"))]:
        with suppress(ValueError):  # a damaged account is its own campaign's trouble
            if account := load_account(folder):
                proper = folder_of(home, account.campaign)
                if proper == folder:
                    accounts.append(account)
                elif not load_account(proper):  # its folder was renamed
                    accounts.append(replace(account, campaign=folder.name.removeprefix(f"{home.name}-")))
    return accounts


def find(file: str | Path, folders: list[Path]) -> list[Path]:
    """The different files that a name may mean. A list as we wrote it yields to a copy that was filled in."""
    paths = [(folder / Path(file).expanduser()).absolute() for folder in folders]
    found = list(filter(os.path.isfile, paths))
    if len(found) < 2:
        return found
    changed = [path for path in found if not Manifest.of(path.parent).is_untouched(path)]
    return list({path.read_bytes(): path for path in changed or found}.values())


def locate(file: str | Path, parameter: str, folders: list[Path]) -> Path:
    """The one file that a parameter names."""
    found = find(file, folders)
    if len(found) > 1:
        raise ValueError(
            f"`{parameter}`: {str(file)!r} could be {found[0]} or {found[1]}, which differ. Give the whole "
            "path, or remove one."
        )
    if found:
        return found[0]
    close = get_close_matches(str(file), [path.name for folder in folders for path in folder.glob("*.*")])
    hint = f"Did you mean {close[0]!r}?" if close else f"Put it into {Path.cwd()}."
    raise ValueError(f"`{parameter}`: there is no such file as {str(file)!r}. {hint}")


def locate_all(given: tuple[str, ...], folders: list[Path]) -> list[Path]:
    """The files that `answers` names. Each item is one file, or several with commas between them."""
    files = [name for item in given for name in ([item] if find(item, folders) else names(item))]
    return [locate(file, "answers", folders) for file in files]
