"""A change between each series' own ends says where those are."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess

from ..helpers import close

pytestmark = pytest.mark.filterwarnings("ignore::pdloess.LoessWarning")


@pytest.fixture
def y(rng):
    """A whole series, one that runs from row 10 to row 29, and an empty one."""
    values = rng.normal(size=(3, 40))
    values[1, :10] = values[1, 30:] = values[2] = np.nan
    return values


@pytest.mark.parametrize(
    "x",
    [
        pd.RangeIndex(1980, 2020),
        pd.Index(np.arange(40) / 7),
        pd.date_range("2000", periods=40, freq="YS", unit="s"),
        pd.date_range("2000", periods=40, freq="1000000007ns", tz="Asia/Tokyo", unit="ns"),
        pd.timedelta_range("1D", periods=40),
        pd.CategoricalIndex([f"{j:02}" for j in range(40)], ordered=True),
    ],
    ids=lambda x: str(x.dtype),
)
def test_a_table_gives_them_as_x_was_given(y, x):
    frame = pd.DataFrame(y.T, x.rename("x"), list("abc"), dtype="float32")[::-1]
    result = frame.loess.fit().change()
    assert result["start"].tolist()[:2] == [x[0], x[10]]
    assert result["end"].tolist()[:2] == [x[39], x[29]]
    assert result.loc["c", ["start", "end"]].isna().all()
    several = frame.loess.fit().change(end=x[[15, 20]])
    assert several["b", "start"].tolist() == [x[10]] * 2
    assert several["b", "estimate"].dtype == np.float32


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_map_gives_them_and_can_be_written(y, calendar, lazy, tmp_path):
    time = xr.date_range("1980", periods=40, freq="YS", calendar=calendar)
    data = xr.DataArray(y, {"time": time}, ["cell", "time"], attrs={"units": "K"})
    result = (data.chunk(cell=2) if lazy else data).loess.fit("time").change()
    assert (result["start"].chunks is not None) == lazy and not result["start"].attrs
    result.to_netcdf(tmp_path / "change.nc")
    for found in (result.compute(), xr.load_dataset(tmp_path / "change.nc")):
        assert found["start"].dt.year.values[:2].tolist() == [1980, 1990]
        assert found["end"].dt.year.values[:2].tolist() == [2019, 2009]


def test_groups_and_an_x_for_each_series(y, rng):
    x = np.arange(40.0) + np.array([[0], [100], [200]])
    result = pdloess.fit(y, x=x, by=np.arange(40) % 2, degree=1).change()
    close(result.start, [[0, 1], [110, 111], [np.nan] * 2])
    close(result.end, [[38, 39], [128, 129], [np.nan] * 2])


def test_only_ends_that_are_left_open_are_fields(y):
    fit = pdloess.fit(y)

    def own(*ends):
        return [name for name in fit.change(*ends) if name in ("start", "end")]

    assert own(12, 20) == own(slice(10, 15), slice(20, 25)) == []
    assert own(None, 20) == own(slice(None, 15), 20) == ["start"]
    assert own(12) == own(12, slice(20, None)) == ["end"]
