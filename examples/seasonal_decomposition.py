"""Split the gappy weekly CO2 record into trend, season and residuals, and fill its gaps."""

from pathlib import Path

import pandas as pd

import pdloess  # noqa: F401  (adds .loess)

path = Path(__file__).with_name("co2.csv")
co2 = pd.read_csv(path, comment="#", parse_dates=["date"], index_col="date")["co2"]

parts = co2.loess.decompose(period="1 year", seasonal=13, robust=True)
filled = co2.fillna(parts.trend + parts.seasonal)
print(f"Missing weeks: {co2.isna().sum()} before, {filled.isna().sum()} after")
print(f"Residual standard deviation: {parts.residuals.std():.2f} ppm")

figure = parts.plot()
figure.axes[0].plot(filled[co2.isna()], ".", color="C1", markersize=3, label="filled")
figure.axes[0].legend()
figure.savefig("seasonal_decomposition.png", dpi=100)
print("Saved seasonal_decomposition.png")
