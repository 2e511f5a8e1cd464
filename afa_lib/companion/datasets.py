"""The papers' data sets: where they come from, and how to read them."""

import hashlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn import datasets

with warnings.catch_warnings(action="ignore"):  # in a notebook, it asks for a progress widget
    import pooch

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
RAW = "https://raw.githubusercontent.com"
RETRIES = 2
TIMEOUT_SECONDS = 30

# File name: (address, SHA-256).
FILES = {
    "letter-recognition.data": (
        f"{UCI}/letter-recognition/letter-recognition.data",
        "2b89f3602cf768d3c8355267d2f13f2417809e101fc2b5ceee10db19a60de6e2",
    ),
    "proteinData.mat": (
        f"{RAW}/yipeiw/Optimization-Project-metric-learning/849a2eec9c7dc16b0607387f5bfa447275b3efb6"
        "/data/proteinData.mat",
        "51cf84acb1f1a0350670e683e6c6fefd9e87c03ebbed9b377eaaf0a4c3355251",
    ),
    "ann-train.data": (
        f"{UCI}/thyroid-disease/ann-train.data",
        "3da53a156bda36cb0c97e9f4b6b111c9226c54c4aa00230de5604b787c47e3a6",
    ),
    "ann-test.data": (
        f"{UCI}/thyroid-disease/ann-test.data",
        "c649ea19416e78c7996cfaaa2a9e281cb597d4b075aaa68c494fc3e4ee3aa30b",
    ),
    "ann-thyroid.expense": (
        f"{UCI}/thyroid-disease/costs/ann-thyroid.expense",
        "a0b3ab6a3b5743952f2bc061d3909edc9dacbd8c6b2c286261f094c70665ceac",
    ),
    "hillstrom.csv": (
        f"{RAW}/W-Tran/uplift-modelling/0b9b1787a33a0f67bd66dda6910b08fa67c1564d/data/hillstrom"
        "/Kevin_Hillstrom_MineThatData_E-MailAnalytics_DataMiningChallenge_2008.03.20.csv",
        "27bab8c5d3669f26ec08ebb50a0a78317542f29501156f2e2af6781fab4cd7e2",
    ),
    "iranian-churn.csv": (
        f"{RAW}/Shravan-Sundar14/DACSS-604-Final-Project/f0d655f3eccb191b27bbcd40f773e2f58646c304"
        "/Customer%20Churn.csv",
        "5c763c8c6a7515ff7a25a6a376f5191d05b85887761ddbd51e17cff8244d7bfb",
    ),
    "google_review_ratings.csv": (
        f"{RAW}/devs933/Project-3-Local-Explorer/39691097834ef1c1beec19e58fd8b46dd1f98b3a"
        "/google_review_ratings.csv",
        "4f0ef35642051f957c2cd2a7dff16e506e7d3fd832b2da8ef13eac9e82b7f660",
    ),
    "wholesale-customers.csv": (
        f"{RAW}/udacity/machine-learning/32e3e0b638fa0b79241512f7559f9ae6272f2311"
        "/projects/customer_segments/customers.csv",
        "8f79c9a3e0bc677502d545f986bc42a5cd4dc73ddb6c33044b1a2cc14ed0aaba",
    ),
}

THYROID_COLUMNS = [
    *("age", "sex", "on_thyroxine", "query_on_thyroxine", "on_antithyroid_medication", "sick", "pregnant"),
    *("thyroid_surgery", "I131_treatment", "query_hypothyroid", "query_hyperthyroid", "lithium", "goitre"),
    *("tumor", "hypopituitary", "psych", "TSH", "T3", "TT4", "T4U", "FTI"),
]
THYROID_CLASSES = {1: "hyper", 2: "hypo", 3: "normal"}  # as Raj and Ravindran name them
MALFORMED_TRAVELLERS = ["User 1348", "User 2713"]


Labelled = tuple[pd.DataFrame, pd.Series]  # features and classes


class MissingData(FileNotFoundError):
    """A data file is neither on disk nor downloadable."""


class WrongChecksum(ValueError):
    """A data file is not the one that the results were computed from."""


def data_folder() -> Path:
    return Path(os.environ.get("AFA_DATA_DIR") or pooch.os_cache("afa_lib")).absolute()


def fetch(file: str) -> Path:
    """The checked path of a data file. It is downloaded on first use, unless AFA_DATA_DIR is set."""
    address, checksum = FILES[file]
    path = data_folder() / file
    way_out = f"Get it from {address} and put it in {path.parent}."
    if not path.exists():
        if os.environ.get("AFA_DATA_DIR"):
            raise MissingData(f"{file} is not in the data folder. {way_out}")
        pooch.get_logger().setLevel("WARNING")
        source = pooch.Pooch(path.parent, "", {file: checksum}, {file: address}, retry_if_failed=RETRIES)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            source.fetch(file, downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS))
        except OSError as error:
            raise MissingData(f"{file} could not be downloaded ({type(error).__name__}). {way_out}") from None
        except ValueError:
            cause = "what came has the wrong checksum, and may be a proxy's error page"
            raise MissingData(f"{file} could not be downloaded: {cause}. {way_out}") from None
    if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
        raise WrongChecksum(f"{file} has the wrong checksum: it was changed or cut short. {way_out}")
    return path


def load(name: str) -> Labelled:
    """A data set's features and classes. The travellers have no classes: theirs is None."""
    match name:
        case "iris" | "wine" | "breast_cancer" | "digits":
            bunch = getattr(datasets, f"load_{name}")(as_frame=True)
            return bunch.data, bunch.target.map(dict(enumerate(bunch.target_names.tolist())))
        case "letters":
            table = pd.read_csv(fetch("letter-recognition.data"), header=None)
            return _split(table[table[0].isin(list("IJL"))].reset_index(drop=True), 0)
        case "protein":
            arrays = loadmat(fetch("proteinData.mat"))
            return pd.DataFrame(arrays["data"], dtype=float), pd.Series(arrays["labels"].ravel(), dtype=int)
        case "thyroid-train" | "thyroid-test":
            path = fetch(f"{name.replace('thyroid', 'ann')}.data")
            table = pd.read_csv(path, sep=r"\s+", names=[*THYROID_COLUMNS, "class"])
            return _split(table.assign(**{"class": table["class"].map(THYROID_CLASSES)}), "class")
        case "churn":
            table = pd.read_csv(fetch("iranian-churn.csv"))
            return _split(table.rename(columns=lambda column: " ".join(column.split())), "Churn")
        case "wholesale":
            return _split(
                pd.read_csv(fetch("wholesale-customers.csv")).astype({"Region": "category"}), "Channel"
            )
        case "hillstrom":  # its "classes" are the arms of the experiment
            return _split(pd.read_csv(fetch("hillstrom.csv")), "segment")
        case "travel":
            table = pd.read_csv(fetch("google_review_ratings.csv"), index_col=0, usecols=range(25), dtype=str)
            ratings = table.drop(MALFORMED_TRAVELLERS).astype(float).replace(0, np.nan)  # 0 is not rated
            return ratings.rename(columns=lambda column: column.removeprefix("Average ratings on ")), None
    raise ValueError(f"There is no data set called {name!r}.")


def at_hand(
    names: list[str], read: Callable[[str], Labelled], say: Callable[[str], None]
) -> dict[str, Labelled]:
    """Those of these data sets that can be had. `say` is told of each one that is left out.

    Raises `MissingData` if none can be had.
    """
    found = {}
    for name in names:
        try:
            found[name] = read(name)
        except MissingData as error:
            say(f"**{name} is left out.** {error}")
    if not found:
        raise MissingData(f"None of these data sets is at hand: {', '.join(names)}.")
    return found


def _split(table: pd.DataFrame, target: str | int) -> Labelled:
    return table.drop(columns=target), table[target]


def thyroid_prices() -> pd.DataFrame:
    """Turney's prices in Canadian dollars: `alone`, and `discounted` after another blood test."""
    path = fetch("ann-thyroid.expense")
    return pd.read_csv(path, sep=r"[:,]\s*", engine="python", names=["alone", "discounted"], index_col=0)


def thyroid_filled_rows(table: pd.DataFrame, classes: pd.Series) -> pd.Series:
    """Which rows of a whole thyroid file hold a laboratory value that was filled in from the class.

    Such a value is its class's mean, rounded to the precision of the file. The rule also catches the few
    real measurements that happen to equal it.
    """
    filled = pd.Series(False, index=table.index)
    for _, tests in table[["TSH", "T3", "TT4", "T4U"]].groupby(classes):
        for _, values in tests.items():
            nearest = values[(values - values.mean()).abs().idxmin()]
            if abs(nearest - values.mean()) <= 0.007 * values.mean():  # as far as the file's rounding goes
                filled[values.index[values == nearest]] = True
    return filled
