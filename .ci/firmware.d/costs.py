"""Prints what each operation costs on each target, and fails if one is over its budget.

Usage: costs.py TARGET...
"""

import os
import struct
import subprocess
import sys
from typing import NamedTuple

import elf

OPERATIONS = {
    "clock": "`TickClock` of a `WrappingCounter`: `now`",
    "leap-array": "`LeapArray<(), 2>`: `add`",
    "rate-limit": "`RateLimit`: an allowed call",
    "concurrency-limit": "`ConcurrencyLimit`: take and release",
    "pacer": "`Pacer`: a turn",
    "warm-up": "`WarmUp`: an allowed call",
    "breaker": "`Breaker`: a call and its result",
    "small-node": "`Node<2, 0>`: entry and exit",
    "node": "`Node`: entry and exit",
    "entry-and-snapshot": "`RateLimit` and `Node<2, 0>`: entry, exit and snapshot",
}

BUDGETED_TARGET = "thumbv7em-none-eabihf"
BUDGETS = [
    ("rate-limit", "ram", 128),
    ("rate-limit", "flash", 2560),
    ("rate-limit", "instructions", 150),
    ("small-node", "ram", 256),
    ("entry-and-snapshot", "flash", 6144),
]

# Each instruction takes 1,024 ns, which is at least ten ticks of any machine's counter.
SHIFT = 10


class Cost(NamedTuple):
    flash: int
    ram: int
    instructions_in_new_bucket: int
    instructions: int


def whole_cost(target, name):
    image = f"target/{target}/release/{name}"
    environment = {**os.environ, "SHIFT": str(SHIFT)}
    words = subprocess.check_output(["./emulate", target, image], env=environment)
    hz, _first, *calls = struct.unpack("<4I", words)
    return Cost(*elf.size(image), *(round(ticks * 1e9 / hz / 2**SHIFT) for ticks in calls))


def costs_on(target):
    baseline = whole_cost(target, "nothing")

    def cost(name):
        return Cost(*(whole - base for whole, base in zip(whole_cost(target, name), baseline)))

    if (nops := cost("hundred-nops").instructions) != 100:
        sys.exit(f"{target}: a hundred instructions measured as {nops}")
    return {name: cost(name) for name in OPERATIONS}


def print_table(header, cells_of):
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for name, label in OPERATIONS.items():
        print(f"| {label} | {' | '.join(cells_of(name))} |")


def main(*targets):
    costs = {target: costs_on(target) for target in targets}
    budgeted = costs[BUDGETED_TARGET]
    chips = [target.split("-")[0] for target in targets]

    print_table(
        ["Bytes", "RAM", *(f"Flash, {chip}" for chip in chips)],
        lambda name: [f"{budgeted[name].ram:,}", *(f"{on[name].flash:,}" for on in costs.values())],
    )
    print_table(
        ["Instructions (first in a bucket)", *chips],
        lambda name: [
            f"{on[name].instructions:,} ({on[name].instructions_in_new_bucket:,})"
            for on in costs.values()
        ],
    )

    print()
    failed = False
    for name, quantity, budget in BUDGETS:
        measured = getattr(budgeted[name], quantity)
        is_within = 0 < measured <= budget
        failed |= not is_within
        print(f"test {quantity} of {name} ... {'ok' if is_within else 'FAILED'} ({measured} of {budget})")
    sys.exit(failed)


main(*sys.argv[1:])
