"""What the hosts' benchmarks share: the variants, the cores and the table."""

import math
import os
import statistics

VARIANT_NAMES = ["on", "switched off", "compiled out", "no module"]
COMPILED_OUT = VARIANT_NAMES.index("compiled out")
SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]


def median_with_interval(values: list[float]) -> tuple[float, float, float]:
    """The median, and its 95% interval by order statistics, which outliers cannot stretch."""
    ordered = sorted(values)
    outside = max(0, math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1)
    return statistics.median(ordered), ordered[outside], ordered[-1 - outside]


def print_throughput(title: str, rounds: list[list[float]], names: list[str]) -> None:
    """A round has a rate for each variant, which is compared with "compiled out" of that round."""
    print(f"{title}: medians of {len(rounds)} rounds")
    print(f"{'':14}{'a second':>10}  {'quartiles':^17}  against compiled out (95%)")
    for variant, name in enumerate(names):
        low, middle, high = statistics.quantiles(rates[variant] for rates in rounds)
        ratios = [rates[variant] / rates[COMPILED_OUT] - 1 for rates in rounds]
        change = "{:+.2%} ({:+.2%} to {:+.2%})".format(*median_with_interval(ratios))
        row = f"{name:14}{middle:10.0f}  {low:6.0f} to {high:<7.0f}"
        print(row if variant == COMPILED_OUT else f"{row}  {change}")
