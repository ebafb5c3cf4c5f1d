"""Forecasts of 28 steps beside River's forecasters, and how many true values the 90% intervals hold.

    python benchmarks/forecasts.py DATA_FOLDER [--seed N] [--draws N]

Each series is taught in order. Through its second half, the next 28 values are forecast at regular stops.
River's figure is the best, in hindsight, of Holt-Winters and SNARIMAX in several settings each. Exits with
status 1 if a target is missed on a daily series. One series says little about a share, since its forecasts
miss together, so `--draws` gives the mean share over that many seeds of each generated one instead.
"""

import math
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from river import datasets, time_series
from statsmodels.datasets import co2, elec_equip

from onlearn import Client
from onlearn.testing.scratch import scratch_client

HORIZON, MOST_STOPS, COVERAGE, TOLERANCE = 28, 60, 0.9, 0.03


class Series(NamedTuple):
    name: str
    dates: Any
    values: Any
    period: int = 7
    is_daily: bool = True


def made(seed: int) -> Iterator[Series]:
    random, t = np.random.default_rng(seed), np.arange(1461)
    dates, year = pd.date_range("2021-01-01", periods=len(t)), np.sin(math.tau * t / 365.25)
    week = np.array([-0.6, -0.5, -0.4, -0.1, 0.5, 1.0, 0.1])[t % 7]

    def noise(size: Any) -> Any:
        return random.normal(size=len(t)) * size

    lingering = pd.Series(noise(25)).ewm(alpha=0.25).mean().to_numpy()
    for name, values in {
        "trend, week": 200 + 0.3 * t + 40 * week + noise(8),
        "trend, week, year": 200 + 0.2 * t + 30 * week + 40 * year + noise(8),
        "growth by a factor": 80 * np.exp(t / 900 + 0.25 * week + 0.15 * year + noise(0.06)),
        "wandering level": 400 + 0.1 * t + noise(2).cumsum() + 30 * week + noise(8),
        "bending trend": 300 + 0.5 * t - 0.9 * np.maximum(t - 900, 0) + 30 * week + noise(10),
        "lingering noise": 200 + 0.1 * t + 25 * week + 25 * year + lingering,
        "noise that triples": 300 + 0.1 * t + 30 * week + noise(np.where(t < 1000, 6, 18)),
        "small counts": random.poisson((4 + t / 300) * (1 + 0.5 * week)).astype(float),
    }.items():
        yield Series(f"made: {name}", dates, values)
    yield Series("made: 200 days", dates[:200], (100 + 0.5 * t + 20 * week + noise(6))[:200])


def made_by_month_and_hour(seed: int) -> Iterator[Series]:
    random = np.random.default_rng([seed, 1])
    for step, count, frequency, period in ("monthly", 160, "MS", 12), ("hourly", 1200, "h", 24):
        t, dates = np.arange(count), pd.date_range("2010-01-01", periods=count, freq=frequency)
        season = np.sin(math.tau * t / period) + 0.4 * np.cos(2 * math.tau * t / period)
        noise, shocks = random.normal(size=(2, count))
        lingering = pd.Series(shocks).ewm(alpha=0.1).mean().to_numpy()
        for name, values in {
            "steady": 300 + 40 * t / count + 30 * season + 6 * noise,
            "wandering": 400 + 4 * shocks.cumsum() + 30 * season + 4 * noise,
            "random walk": 400 + 4 * shocks.cumsum(),
            "lingering": 300 + 80 * lingering + 30 * season + 3 * noise,
            "growing": 100 * np.exp(t / count + 0.012 * shocks.cumsum() + 0.15 * season + 0.02 * noise),
        }.items():
            yield Series(f"made: {name}, {step}", dates, values, period, False)


def real(data: Path) -> Iterator[Series]:
    approval = [(x["ordinal_date"], y) for x, y in datasets.TrumpApproval()]
    days = pd.DatetimeIndex([pd.Timestamp.fromordinal(day) for day, _ in approval])
    yield Series("approval ratings", days, np.array([y for _, y in approval]))
    # These two have no dates of their own, but a row per day and per half hour.
    weather = pd.read_csv(data / "streams/noaa.csv.gz").iloc[:2200, 0].to_numpy()
    yield Series("temperature (noaa)", pd.date_range("1950-01-01", periods=len(weather)), weather)
    power = pd.read_csv(data / "streams/elec2.csv.gz").filter(like="nswdemand").to_numpy()
    demand = power.reshape(-1, 48).sum(axis=1)
    yield Series("power demand (elec2)", pd.date_range("1996-05-07", periods=len(demand)), demand)
    air = co2.load_pandas().data["co2"].interpolate()
    yield Series("CO2, weekly", air.index, air.to_numpy(), 52, False)
    orders = elec_equip.load_pandas().data.iloc[:, 0]
    yield Series("equipment orders, monthly", orders.index, orders.to_numpy(), 12, False)
    airline = [(x["month"], y) for x, y in datasets.AirlinePassengers()]
    months = pd.DatetimeIndex([month for month, _ in airline])
    yield Series("air passengers, monthly", months, np.array([y for _, y in airline], float), 12, False)
    flow = [(x["Time"].replace(tzinfo=None), y) for x, y in datasets.WaterFlow()]
    hours = pd.DatetimeIndex([hour for hour, _ in flow])
    yield Series("water flow, hourly", hours, np.array([y for _, y in flow]), 24, False)


def stops_of(series: Series) -> list[int]:
    first, last = len(series.values) // 2, len(series.values) - HORIZON
    # An odd stride, so that the stops fall on all weekdays.
    stride = max((last - first) // MOST_STOPS, 3) | 1
    return list(range(first, last + 1, stride + 2 * (stride % 7 == 0)))


def ours(client: Client, series: Series) -> tuple[float, float]:
    """The mean error, and the share that the intervals held."""
    frame = pd.DataFrame({"date": series.dates, "y": series.values})
    client.create("series", "record", task="regress")
    errors, held, taught = [], [], 0
    for stop in stops_of(series):
        client.learn_stream("series", frame[taught:stop], label="y")
        ahead, taught = frame[stop : stop + HORIZON], stop
        reply = client.predict_many("series", ahead[["date"]], interval=COVERAGE)
        errors += list(abs(ahead["y"] - reply["values"]))
        held += [low <= y <= high for y, (low, high) in zip(ahead["y"], reply["intervals"], strict=True)]
    client.drop("series")
    return float(np.mean(errors)), float(np.mean(held))


def peers(period: int) -> Iterator[tuple[str, Any]]:
    for alpha, beta, gamma, product_form in product(
        (0.03, 0.1, 0.3, 0.8), (0.01, 0.1), (0.1, 0.5), (False, True)
    ):
        name = f"Holt-Winters {alpha} {beta} {gamma}{' ×' * product_form}"
        yield name, time_series.HoltWinters(alpha, beta, gamma, period, product_form)
    yield "Holt-Winters, level only", time_series.HoltWinters(0.8)
    yield "SNARIMAX, seasonal", time_series.SNARIMAX(p=1, d=0, q=1, m=period, sp=1, sd=1, sq=1)
    yield "SNARIMAX, differenced", time_series.SNARIMAX(p=period, d=1, q=1)


def peer_error(model: Any, series: Series) -> float:
    stops, values, errors = set(stops_of(series)), series.values.tolist(), []
    try:
        for at, value in enumerate(values):
            if at in stops:
                errors += list(abs(series.values[at : at + HORIZON] - model.forecast(HORIZON)))
            model.learn_one(value)
    except (ZeroDivisionError, OverflowError):
        return math.inf
    return float(np.nan_to_num(np.mean(errors), nan=math.inf))


def print_mean_shares(seeds: range) -> None:
    shares: dict[str, list[float]] = {}
    with scratch_client(print) as client:
        for seed in seeds:
            for series in (*made(seed), *made_by_month_and_hour(seed)):
                shares.setdefault(series.name, []).append(ours(client, series)[1])
    for name, held in shares.items():
        print(f"{name:28}{np.mean(held):7.1%}, from {min(held):.0%} to {max(held):.0%}")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=0)
@click.option("--draws", default=0)
def main(data: Path, seed: int, draws: int) -> None:
    if draws:
        print_mean_shares(range(seed, seed + draws))
        return
    missed, shares = False, []
    print(f"{'series':28}{'onlearn':>9}{'River':>9}{'ratio':>7}{'held':>7}  River's best")
    with scratch_client(print) as client:
        for series in (*made(seed), *real(data)):
            error, held = ours(client, series)
            best, name = min((peer_error(model, series), name) for name, model in peers(series.period))
            is_off = series.is_daily and (error > best or abs(held - COVERAGE) > TOLERANCE)
            missed |= is_off
            shares += [held] * series.is_daily
            figures = f"{error:9.3f}{best:9.3f}{error / best:7.2f}{held:7.1%}"
            print(f"{series.name:28}{figures}  {name}{'  MISSED' * is_off}", flush=True)
    print(f"The intervals held {np.mean(shares):.1%} on the daily series.")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
