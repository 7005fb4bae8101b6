"""A trend with a band for each month of a long table of sea surface temperatures."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import pdloess  # noqa: F401  (adds .loess)

df = pd.read_csv(Path(__file__).with_name("nino12.csv"), comment="#")
df["month"] = pd.Categorical(df["month"], df["month"].unique())

# El Niño years are outliers to the trend, so the fit is robust.
options = {"x": "year", "by": "month", "degree": 1, "robust": True}
fit = df.loess.fit("sst", **options)

tidy = fit.interval(range(1950, 2011, 20)).reset_index()
print(tidy.head(8).round(2), end="\n\n")
print("Change from 1950 to 2010, in °C per decade:")
print(fit.change(1950, 2010, per=10).round(3))

figure, ax = plt.subplots(figsize=(8, 5), layout="constrained")
df[df["month"].isin(["Mar", "May", "Jul", "Sep"])].loess.fit("sst", **options).plot(ax)
ax.set(title="Sea surface temperature off Peru and Ecuador", ylabel="°C")
figure.savefig("group_trends.png", dpi=100)
print("Saved group_trends.png")
