"""Where things are: the user's files, and the one folder of a campaign's name."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from afa_lib.your_data.campaign.account import FILE, FORMAT, Account
from afa_lib.your_data.campaign.old_formats import from_format_2
from afa_lib.your_data.campaign.results import Record
from afa_lib.your_data.tables.options import names

EXAMPLE = "example"  # the name of the campaign that runs without a file


def as_name(text: str) -> str:
    """A campaign's name in a form that any file system takes for a folder."""
    return re.sub(r"[^\w-]+", "_", text[:40])


def load_account(folder: Path) -> Account | None:
    """The folder's account in today's format, if it has one."""
    path = folder / FILE
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] <= FORMAT:
            return Account.from_stored(from_format_2(stored) if stored["format"] == 2 else stored)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ValueError(
            f"{path} is damaged. Put a backup in its place; or move it away and pass all filled lists as "
            "`answers`, which rebuilds it."
        ) from None
    raise ValueError(f"{path} has format {stored['format']}, from a later release. Upgrade afa_lib.")


def is_same_name(a: str, b: str) -> bool:
    return as_name(a).casefold() == as_name(b).casefold()


def folder_of(home: Path, name: str) -> Path:
    """The first campaign has the folder `home`, and each further one has home-NAME."""
    own = home.with_name(f"{home.name}-{as_name(name)}")
    own = next((path for path in home.parent.glob("*") if path.name.casefold() == own.name.casefold()), own)
    account = load_account(home)
    owner = account.campaign if account else Record.of(home).campaign
    if owner is not None:
        return home if is_same_name(owner, name) else own
    taken = (own / FILE).is_file() or Record.of(own).campaign is not None
    return own if taken or name == EXAMPLE else home


def campaigns_beside(home: Path) -> list[Account]:
    """The accounts of all this notebook's campaigns, to be read only. A copy of a folder is no campaign."""
    accounts = []
    for folder in [home, *sorted(home.parent.glob(f"{home.name}-*"))]:
        with suppress(ValueError):  # a damaged account is its own campaign's trouble
            account = load_account(folder)
            if account and not (folder_of(home, account.campaign) / FILE).is_file():  # its folder was renamed
                accounts.append(replace(account, campaign=folder.name.removeprefix(f"{home.name}-")))
            elif account and folder_of(home, account.campaign) == folder:
                accounts.append(account)
    return accounts


def find(file: str | Path, folders: list[Path]) -> list[Path]:
    """The different files that a name may mean. A list as we wrote it yields to a copy that was filled in."""
    found: dict[Path, Path] = {}
    for folder in folders:
        with suppress(OSError):  # too long for a name
            if (path := folder / Path(file).expanduser()).is_file():
                found.setdefault(path.resolve(), path.absolute())
    if len(found) < 2:
        return list(found.values())
    changed = [path for path in found.values() if not Record.of(path.parent).is_untouched(path)]
    by_content = {path.read_bytes(): path for path in reversed(changed or list(found.values()))}
    return list(reversed(by_content.values()))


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
    path = Path(file).expanduser()
    close = get_close_matches(
        path.name, {near.name for f in folders for near in (f / path).parent.glob("*.*")}, 1
    )
    hint = f"Did you mean {str(path.with_name(close[0]))!r}?" if close else f"Put it into {Path.cwd()}."
    raise ValueError(f"`{parameter}`: there is no such file as {str(file)!r}. {hint}")


def locate_all(given: tuple[str, ...], parameter: str, folders: list[Path]) -> list[Path]:
    """Each item is one file, whatever its name, or several with commas between them."""
    files = [name for item in given for name in ([item] if find(item, folders) else names(item))]
    return [locate(file, parameter, folders) for file in files]
