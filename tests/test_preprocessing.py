"""Every estimator gives a table the same result, whatever holds it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.preprocessing import StandardScaler

from afa_lib import Acquisition, MaskedKMeans, MaskedMixture, UtilityClustering
from afa_lib.preprocessing import Encoder, Scaler, as_categories

POINTS, CLASSES = make_blobs(90, 3, centers=3, random_state=1)
HIDDEN = np.random.default_rng(0).random(POINTS.shape) < 0.15
TABLE = pd.DataFrame(POINTS.round(2), columns=list("abc")).mask(HIDDEN)
SCALE = ["never", "seldom", "often", "always"]

FITS = {
    "k-means": lambda X: MaskedKMeans(3, random_state=0).fit(X),
    "mixture": lambda X: MaskedMixture(3, random_state=0).fit(X),
    "acquisition": lambda X: Acquisition(X, 3, random_state=0),
    "segments": lambda X: UtilityClustering(3, random_state=0).fit(X, np.eye(3)[CLASSES]),
}
every_estimator = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)

FRAMES = {
    "polars": lambda t: pl.DataFrame({name: t[name].to_numpy() for name in t}, nan_to_null=True),
    "text": lambda t: t.astype("str"),
    "text with blanks": lambda t: t.astype("str").fillna("").astype(object),
}


@every_estimator
@pytest.mark.parametrize("form", FRAMES.values(), ids=FRAMES)
def test_other_frames_give_the_same_clusters_and_go_by_name(fit, form):
    plain, other = fit(TABLE), fit(form(TABLE))
    assert_array_equal(other.labels_, plain.labels_)
    for model in plain, other:
        assert_array_equal(model.predict(form(TABLE.iloc[:, ::-1])), plain.predict(TABLE))


@every_estimator
def test_a_masked_cell_is_a_gap(fit):
    masked, plain = np.ma.array(TABLE.fillna(-999).to_numpy(), mask=HIDDEN), fit(TABLE.to_numpy())
    assert_array_equal(fit(masked).labels_, plain.labels_)
    assert_array_equal(plain.predict(masked), plain.predict(TABLE.to_numpy()))


@every_estimator
def test_ordered_categories_count_by_their_rank(fit):
    answers = pd.qcut(TABLE.a, 4, labels=SCALE)
    ranks = answers.cat.codes.where(answers.notna())
    assert_array_equal(fit(TABLE.assign(a=answers)).labels_, fit(TABLE.assign(a=ranks)).labels_)


@every_estimator
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.csr_array(POINTS), "sparse matrix"),
        (pl.LazyFrame({"a": [1.0]}), "LazyFrame"),
        (np.broadcast_to(1.0, (2_000_001, 100)), "the limit is 200,000,000"),
        (TABLE.assign(a=TABLE.a.astype("str").str.replace(".", ",")), "Column 'a' holds numbers, but"),
        (TABLE.assign(a=TABLE.a.astype("str").fillna("n/a")), "holds 'n/a'"),
        (TABLE.assign(a=[[1]] * 90), "Column 'a' holds lists"),
        (TABLE.assign(a=1j), "Column 'a' holds values of the type complex"),
    ],
    ids=["sparse", "lazy", "huge", "commas", "a word", "lists", "complex"],
)
def test_what_is_not_supported_is_refused_by_name(fit, X, message):
    with pytest.raises(ValueError, match=message):
        fit(X)


def test_k_means_names_a_column_of_categories_and_takes_true_and_false():
    with pytest.raises(ValueError, match="Column 'kind' holds categories"):
        FITS["k-means"](TABLE.assign(kind="x"))
    flags = TABLE.assign(flag=CLASSES == 0).set_axis([0] * 90)
    assert_array_equal(FITS["k-means"](flags).labels_, FITS["k-means"](flags.to_numpy(float)).labels_)


def test_codes_stay_categories_and_survive_the_way_back():
    table = pd.DataFrame(
        {
            "padded": ["007", "012", None],
            "scale": ["1", "2", "3+"],
            "declared": as_categories(pd.Series(["1", "2", "3"])),
            "ordered": pd.Categorical(["often", None, "never"], SCALE, ordered=True),
        }
    )
    encoder = Encoder(table)
    assert list(encoder.categories) == ["padded", "scale", "declared"] and encoder.orders == {
        "ordered": SCALE
    }
    back = encoder.decode(encoder.encode(table), table.index)
    assert_frame_equal(back.astype("str"), table.astype("str"))
    assert (Encoder(back).categories, Encoder(back).orders) == (encoder.categories, encoder.orders)
    assert_array_equal(encoder.encode(table.assign(declared=[1.0, 2.0, 3.0])), encoder.encode(table))


def test_an_ordered_column_is_bought_in_its_own_words():
    buyer = Acquisition(TABLE.assign(a=pd.qcut(TABLE.a, 4, labels=SCALE)), 3, random_state=0)
    cell = pd.DataFrame({"row": [TABLE.a.isna().idxmax()], "column": "a"})
    with pytest.raises(ValueError, match="one of the ordered categories"):
        buyer.tell(cell.assign(value="sometimes"))
    assert buyer.tell(cell.assign(value="often")).table_.a[cell.row[0]] == "often"


def test_the_scaler_is_scikit_learns_when_there_is_no_outlier():
    old, new = TABLE.to_numpy()[:60], TABLE.to_numpy()[60:]
    ours = Scaler(old, np.zeros(3, bool)).transform(new)
    np.testing.assert_allclose(ours, StandardScaler().fit(old).transform(new), atol=1e-7)


@pytest.mark.parametrize("clusterer", [MaskedMixture])
def test_text_in_an_array_of_objects_is_refused_by_its_place(clusterer):
    X = np.arange(20.0).reshape(10, 2).astype(object)
    X[4, 1] = "gold"
    with pytest.raises(ValueError, match=r"row 4 of column 1 holds 'gold'.*DataFrame"):
        clusterer(2).fit(X)
