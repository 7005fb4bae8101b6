"""Smooth the weekly Mauna Loa CO2 record with pandas and xarray, and save quickstart.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import pdloess  # noqa: F401  (adds .loess)

df = pd.read_csv(Path(__file__).with_name("co2.csv"), comment="#", parse_dates=["date"])

# season keeps the yearly cycle from bending the ends. fill gives the 59 missing weeks a value too.
options = {"bandwidth": "5 years", "season": "1 year"}
df["trend"] = df.loess.smooth("co2", x="date", fill=True, **options)
df["anomaly"] = df["co2"] - df["trend"]

# One curve for each calendar month shows how the seasonal cycle has grown.
df["month"] = df["date"].dt.month_name()
df["cycle"] = df.loess.smooth("anomaly", x="date", by="month", degree=1, robust=True)
print(df.tail().to_string(index=False, float_format="%.2f"))

co2 = df.set_index("date")["co2"].to_xarray()
detrended = co2.loess.detrend("date", **options)
print(f"\nStandard deviation: {co2.std():.2f} ppm, detrended {detrended.std():.2f} ppm")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
top.plot("date", "co2", data=df, color="0.7", linewidth=0.8, label="weekly")
top.plot("date", "trend", data=df, label="trend")
top.set(title="CO$_2$ at Mauna Loa", ylabel="ppm")
top.legend()
bottom.plot(detrended["date"], detrended, color="0.7", linewidth=0.8)
for month, colour in (("May", "C1"), ("October", "C2")):
    rows = df[df["month"] == month].dropna()
    bottom.plot("date", "cycle", data=rows, color=colour, label=month)
bottom.set(ylabel="ppm from trend", ylim=(-5.5, 7))
bottom.legend(ncols=2, loc="upper left")
figure.savefig("quickstart.png", dpi=100)
print("Saved quickstart.png")
