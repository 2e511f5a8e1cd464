"""The reference: each public name with its import, its docstring and its page of the manual."""

import inspect
import pkgutil
import re
from pathlib import Path

import afa_lib

MANUAL = sorted(Path(__file__).parents[1].glob("*.md"))
# Besides the package's own names, those that the manual imports from their modules.
FURTHER_NAMES = {
    "companion.acquisition_paper": "race problems Problem Reading Contender",
    "companion.curves": "increases versus draw_curves at_equal_cost",
    "companion.report": "Report",
    "acquisition.policies": "Policy lowest_margin",
    "acquisition.state": "State",
    "acquisition.simulation": "hide simulate",
    "acquisition.expected_utility": "expected_moves",
    "acquisition.values": "naive_bayes monte_carlo",
    "acquisition.dendrogram": "expected_regrouping",
    "clustering.hierarchical": "MaskedWard",
    "utility.search": "search",
    "utility.clusterers": "WeightedKMeans AnyClusterer",
    "utility.decisions": "SummedPayoff ClusterFunction",
    "utility.knobs": "Weights Features Choice Subset",
    "beyond.benchmark": "benchmark",
    "beyond.leaderboard": "leaderboard show_leaderboard",
    "your_data.history": "read_history",
}


def public_names():
    """Each name's module, the name, and what it stands for."""
    modules = {f"afa_lib.{module}": names.split() for module, names in FURTHER_NAMES.items()}
    for module, names in {"afa_lib": afa_lib.__all__, **modules}.items():
        for name in names:
            yield module, name, pkgutil.resolve_name(f"{module}:{name}")


def as_markdown(docstring):
    """Our docstrings are Markdown, but for underlined headings, lines "name : meaning" and examples."""
    text = re.sub(r"^(\w+)\n-+$", r"**\1**\n", docstring or "", flags=re.MULTILINE)
    parts = re.split(r"(^>>> .*(?:\n.+)*)", text, flags=re.MULTILINE)
    parts[::2] = [re.sub(r"^([\w*, ]+?) : ", r"- `\1`: ", part, flags=re.MULTILINE) for part in parts[::2]]
    parts[1::2] = [f"```pycon\n{example}\n```" for example in parts[1::2]]
    return "".join(parts)


def signature(name, thing):
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Warning)):
        return name
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()]
    call = str(inspect.Signature([p for p in parameters if p.name != "self"]))
    return name + re.sub(r"<(?:built-in )?function (\w+).*?>", r"\1", call)


def documented_members(thing):
    ours = [kind for kind in getattr(thing, "__mro__", ()) if kind.__module__.startswith("afa_lib")]
    members = {key: value for kind in reversed(ours) for key, value in vars(kind).items()}
    for key, member in members.items():
        member = getattr(thing, key) if isinstance(member, classmethod | staticmethod) else member
        is_code = inspect.isroutine(member) or isinstance(member, property)
        if is_code and member.__doc__ and not key.startswith(("_", "set_")):
            yield key, member


def manual_link(name, module):
    """The page whose code names it most often; or else its module."""

    def mentions(page):
        code = " ".join(re.findall(r"```.*?```|`[^`]+`", page.read_text(encoding="utf-8"), re.DOTALL))
        return (
            len(re.findall(rf"\b{name}\b", code)),
            code.count(module),
            code.count(module.rpartition(".")[0]),
        )

    page = max(MANUAL, key=mentions)
    return f"In the manual: [](../{page.name})."


def reference():
    parts = []
    for module, name, thing in public_names():
        if (heading := f"## From {module}") not in parts:
            parts.append(heading)
        parts += [
            f"### {name}",
            f"```python\nfrom {module} import {name}\n\n{signature(name, thing)}\n```",
            manual_link(name, module),
            as_markdown(inspect.getdoc(thing)),
        ]
        for key, member in documented_members(thing):
            parts.append(f"```python\n{signature(f'{name}.{key}', member)}\n```")
            parts.append(as_markdown(inspect.getdoc(member)))
    return "\n\n" + "\n\n".join(parts)
