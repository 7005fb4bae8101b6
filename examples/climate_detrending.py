"""Detrend 240 years of model output lazily, write it to NetCDF, and map the warming.

The data are a Met Office simulation of the A1B scenario, from the iris-sample-data package.
"""

from pathlib import Path

import iris_sample_data
import matplotlib.pyplot as plt
import xarray as xr
from dask.diagnostics import ProgressBar

import pdloess  # noqa: F401  (adds .loess)

# The calendar has 360 days. Chunks along time are what open_mfdataset would give.
ds = xr.open_dataset(Path(iris_sample_data.path) / "A1B_north_america.nc").chunk(time=30)

anomaly = ds.loess.detrend("time", bandwidth="15 years", degree=1)
fit = ds["air_temperature"].loess.fit("time", bandwidth="30 years", degree=1)
warming = fit.change("2000", "2090", per="10 years")
with ProgressBar():
    anomaly.to_netcdf("anomaly.nc")
    warming = warming.compute()
rate = warming["estimate"]
print(f"Warming from 2000 to 2090: {rate.min():.2f} to {rate.max():.2f} {rate.units}")

figure, axes = plt.subplot_mosaic("ac;bc", figsize=(11, 5), layout="constrained")
place = {"latitude": 45, "longitude": 270, "method": "nearest"}
cell = ds["air_temperature"].sel(**place)
cell.loess.fit(bandwidth="15 years", degree=1).plot(axes["a"])
axes["a"].set(title="45°N, 90°W", xlabel="", ylabel="temperature [K]")
with xr.open_dataset("anomaly.nc") as saved:
    saved["air_temperature"].sel(**place).plot(ax=axes["b"], linewidth=0.8)
axes["b"].set(title="", ylabel="detrended [K]")
rate.plot(ax=axes["c"], cmap="YlOrRd", cbar_kwargs={"label": rate.units})
axes["c"].set(title="Warming from 2000 to 2090")
figure.savefig("climate_detrending.png", dpi=100)
print("Saved anomaly.nc and climate_detrending.png")
