"""Writes the example tables. All of them are simulated; none describes real people or places."""

from pathlib import Path

import numpy as np
import pandas as pd


def simulate_deliveries(rng):
    """Sound: a straight line in each predictor, with even, normal errors."""
    distance, stops = rng.uniform(3, 60, 120).round(1), rng.integers(1, 13, 120)
    vehicle = rng.choice(["car", "truck", "van"], 120)
    extra = pd.Series(vehicle).map({"car": 0, "van": 5, "truck": 14})
    minutes = 12 + 1.4 * distance + 4.5 * stops + extra + rng.normal(0, 7, 120)
    return {"distance": distance, "stops": stops, "vehicle": vehicle, "minutes": minutes.round()}


def simulate_salaries(rng):
    """Needs a log: pay grows by 6% a year, and so does its spread."""
    years = rng.integers(0, 31, 140)
    salary = 34_000 * 1.06**years * rng.lognormal(0, 0.17, 140)
    return {"years": years, "salary": salary.round(-1).astype(int)}


def simulate_harvest(rng):
    """A curve: yield peaks near 170 kg of nitrogen a hectare."""
    nitrogen = rng.uniform(20, 280, 90).round()
    tonnes = 9 - 0.00016 * (nitrogen - 170) ** 2 + rng.normal(0, 0.45, 90)
    return {"nitrogen": nitrogen, "tonnes": tonnes.round(2)}


def simulate_invoices(rng):
    """One bad row: an invoice's hours were typed without the decimal point."""
    hours = rng.uniform(2, 40, 45).round(1)
    amount = 150 + 85 * hours + rng.normal(0, 160, 45)
    hours[17] *= 10
    numbers = [f"INV-{1001 + i}" for i in range(45)]
    return {"invoice": numbers, "hours": hours, "amount": amount.round(2)}


def simulate_sales(rng):
    """A time series: the errors are AR(1)."""
    weeks = pd.date_range("2023-01-02", periods=156, freq="7D")
    advertising = 4000 + 12 * np.arange(156) + rng.normal(0, 600, 156)
    errors = rng.normal(0, 1500, 156)
    for week in range(1, 156):
        errors[week] += 0.6 * errors[week - 1]
    revenue = 30_000 + 2.2 * advertising + errors
    return {"week": weeks, "advertising": advertising.round(), "revenue": revenue.round()}


def simulate_sites(rng):
    """For batches: three years of monthly energy use at six sites, one with a misread meter."""
    months = pd.date_range("2024-01-01", periods=36, freq="MS")
    frames = []
    for site in ("Central", "East", "Harbour", "North", "South", "West"):
        cold = 210 + 170 * np.cos((months.month.to_numpy() - 1) * np.pi / 6)
        degree_days, output = (
            (cold + rng.normal(0, 18, 36)).round(),
            rng.uniform(300, 700, 36).round(),
        )
        energy = 9000 + rng.uniform(25, 45) * degree_days + 30 * output + rng.normal(0, 900, 36)
        energy[20] *= 1.8 if site == "Harbour" else 1
        columns = {"degree_days": degree_days, "output": output, "energy": energy.round()}
        frames.append(pd.DataFrame({"site": site, "month": months, **columns}))
    return pd.concat(frames)


def simulate_energy(rng):
    """Heating starts below 15 °C. From 2026 a retrofit saves 12%. The errors are AR(1)."""
    days = pd.date_range("2025-01-01", "2026-06-30")
    season = -np.cos((days.day_of_year.to_numpy() - 15) * 2 * np.pi / 365)
    temperature = (12 + 9 * season + rng.normal(0, 3, len(days))).round(1)
    errors = rng.normal(0, 35, len(days))
    for day in range(1, len(days)):
        errors[day] += 0.4 * errors[day - 1]
    is_weekday = days.day_of_week < 5
    energy = 600 + 42 * np.maximum(15 - temperature, 0) + 180 * is_weekday + errors
    return {
        "date": days,
        "temperature": temperature,
        "day": np.where(is_weekday, "weekday", "weekend"),
        "energy": (energy * np.where(days.year == 2026, 0.88, 1)).round(),
    }


def simulate_assay(rng):
    """Triplicate standards on the line 40 + 1250 * conc, with errors of 3% of the signal."""
    conc = np.repeat([0.2, 0.5, 1, 2, 5, 10, 20, 50], 3)
    return {"conc": conc, "area": (40 + 1250 * conc * rng.normal(1, 0.03, len(conc))).round()}


def simulate_pay(rng):
    """Women earn 4% less than men of the same grade and experience, and hold lower grades."""
    gender = rng.choice(["man", "woman"], 400)
    grade = rng.binomial(3, np.where(gender == "man", 0.5, 0.38))
    experience = rng.integers(0, 21, 400) + 2 * grade
    pay = 36_000 * 1.22**grade * 1.012**experience * np.where(gender == "man", 1, 0.96)
    return {
        "gender": gender,
        "grade": np.array(["A", "B", "C", "D"])[grade],
        "experience": experience,
        "pay": (pay * rng.lognormal(0, 0.07, 400)).round(-1),
    }


def simulate_churn(rng):
    """Log odds of leaving: -0.03 a month of tenure, 0.35 a complaint, 1.1 on a monthly contract."""
    tenure, complaints = rng.integers(1, 61, 1200), rng.poisson(1.2, 1200)
    contract = rng.choice(["annual", "monthly"], 1200)
    log_odds = -1.3 - 0.03 * tenure + 0.35 * complaints + 1.1 * (contract == "monthly")
    churned = np.where(rng.logistic(size=1200) < log_odds, "yes", "no")
    return {"tenure": tenure, "complaints": complaints, "contract": contract, "churned": churned}


def simulate_incidents(rng):
    """Poisson counts per hour worked: 1.6 times the rate at night, 5% less per hour of training."""
    hours, training = rng.uniform(4000, 40_000, 160).round(-1), rng.integers(0, 21, 160)
    shift = rng.choice(["day", "night"], 160)
    rate = 3e-4 * 0.95**training * np.where(shift == "night", 1.6, 1)
    counts = rng.poisson(rate * hours)
    return {"shift": shift, "training": training, "hours": hours, "incidents": counts}


if __name__ == "__main__":
    for seed, simulate in enumerate(
        [
            simulate_deliveries,
            simulate_salaries,
            simulate_harvest,
            simulate_invoices,
            simulate_sales,
            simulate_sites,
            simulate_energy,
            simulate_assay,
            simulate_pay,
            simulate_churn,
            simulate_incidents,
        ]
    ):
        table = pd.DataFrame(simulate(np.random.default_rng(seed)))
        path = Path(__file__).with_name(f"{simulate.__name__.removeprefix('simulate_')}.csv")
        table.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")
