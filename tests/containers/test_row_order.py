"""Groups and arrays reach the right rows, whatever order pandas has put those in."""

import numpy as np
import pandas as pd
import pytest

from ..helpers import close


@pytest.fixture(params=["labels", "row numbers", "repeated labels"])
def table(request, rng):
    """Three years of weeks in a random order, with some keys missing."""
    times = pd.date_range("2000", periods=156, freq="W")
    frame = pd.DataFrame({"t": times, "x": rng.random(156), "y": rng.normal(size=156)})
    frame = frame.assign(w=rng.random(156) + 0.1, j=rng.integers(2, size=156))
    frame = frame.assign(k=rng.choice(np.array(["a", "b", None]), 156))
    frame = frame.sample(frac=1, random_state=rng)
    if request.param == "labels":
        return frame
    return frame.set_axis(range(156) if request.param == "row numbers" else np.arange(156) % 3)


def yearly():
    return pd.Grouper(key="t", freq="YS")


@pytest.mark.parametrize("form", [np.asarray, list, pd.Index, lambda column: column])
@pytest.mark.parametrize("key", [yearly, lambda: [yearly()], lambda: [yearly(), "j"]])
def test_values_beside_a_groupby_are_in_the_tables_order(table, form, key):
    expected = table.loess.smooth("y", x="x", weights="w", by=key())
    values = {"x": form(table["x"]), "weights": form(table["w"])}
    pd.testing.assert_series_equal(table.groupby(key()).loess.smooth("y", **values), expected)
    pd.testing.assert_series_equal(table.groupby(key())["y"].loess.smooth(**values), expected)
    pd.testing.assert_series_equal(
        table.loess.smooth("y", by=table.groupby(key()), **values), expected
    )


def test_bins_of_a_shuffled_index_and_replicates(table):
    table = table.set_index("t")
    options = {"x": table["x"].to_numpy(), "replicates": table["j"].to_numpy()}
    result = table.groupby(pd.Grouper(freq="YS")).loess.fit("y", **options).interval()
    expected = table.loess.fit("y", by=table.index.year, **options).interval()
    pd.testing.assert_frame_equal(result, expected)


def test_rows_without_a_time_belong_to_no_bin(table):
    table = table.assign(t=table["t"].where(np.arange(156) % 20 > 0))
    result = table.groupby(yearly()).loess.smooth("y", x=table["x"].to_numpy())
    close(result, table.loess.smooth("y", x="x", by=table["t"].dt.year.to_numpy()))


def test_an_order_that_pandas_has_lost_is_not_guessed(table):
    grouped = table.groupby(pd.Grouper(key="j", sort=True))
    with pytest.raises(ValueError, match="pass the Grouper as by"):
        grouped.loess.smooth("y", x=table["x"].to_numpy())
    expected = table.sort_values("j", kind="stable").loess.smooth("y", x="x", by="j")
    pd.testing.assert_series_equal(grouped.loess.smooth("y", x="x"), expected)


def test_the_groupby_of_another_order_is_matched_by_label(table):
    other = table.sort_values("t").groupby("j")
    if not table.index.is_unique:
        with pytest.raises(ValueError, match="groupby of data with another index"):
            table.loess.smooth("y", x="x", by=other)
        return
    close(table.loess.smooth("y", x="x", by=other), table.loess.smooth("y", x="x", by="j"))
    some = table[table["j"] == 1]
    assert some.loess.fit("y", x="x", by=other).summary().index.tolist() == [1]


@pytest.mark.parametrize("dtype", [object, "category", "string"])
@pytest.mark.parametrize("as_index", [True, False])
@pytest.mark.parametrize("sort", [True, False])
@pytest.mark.parametrize("keys", ["k", ["k", "j"], ["j", "k"]])
def test_a_missing_key_is_a_group_on_other_data_too(table, dtype, as_index, sort, keys):
    table = table.astype({"k": dtype})
    grouped = table.groupby(keys, dropna=False, as_index=as_index, sort=sort, observed=True)
    fit = grouped.loess.fit("y", x="x")
    assert fit.fitted.notna().all()
    close(fit.predict(table[::-1]), fit.fitted[::-1])


@pytest.mark.parametrize("dropna", [True, False])
def test_a_groupers_own_dropna(table, dropna):
    fit = table.loess.fit("y", x="x", by=pd.Grouper(key="k", dropna=dropna))
    expected = table.groupby("k", dropna=dropna).loess.smooth("y", x="x")
    assert expected.isna().any() == dropna
    close(fit.fitted, expected)
    close(fit.predict(table), expected)


def test_a_mapped_level_is_not_taken_for_the_level(table):
    table = table.set_index(["j", "t"])
    fit = table.groupby(lambda j: 1 - j, level="j").loess.fit("y", x="x")
    with pytest.raises(ValueError, match="cannot be looked up"):
        fit.predict(table)


def test_quantiles_of_a_geodataframe(table):
    geopandas = pytest.importorskip("geopandas")
    points = geopandas.points_from_xy(table["x"], table["w"], crs=4326)
    frame = geopandas.GeoDataFrame(table[["x", "y"]], geometry=points)
    frame.attrs["source"] = "test"
    result = frame.loess.smooth(x="x", quantile=[0.1, 0.9])
    close(result["y"], table.loess.smooth("y", x="x", quantile=[0.1, 0.9]))
    assert (result["geometry"].array == points).all() and result["geometry"].array.crs == 4326
    assert result.attrs == frame.attrs
