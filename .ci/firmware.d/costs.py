"""Prints what each operation costs on each target, and fails if one is over its budget.

Usage: costs.py TARGET...
"""

import os
import re
import struct
import subprocess
import sys
from typing import NamedTuple

import elf
import stack

OPERATIONS = {
    "tick-bucket": "`TickBucket`: an allowed call",
    "counting-bucket": "`TickBucket`: the same, counting refusals",
    "sender-limit": "`SenderLimit` of 254 slots: an allowed call",
    "clock": "`TickClock` of a `WrappingCounter`: `now`",
    "leap-array": "`LeapArray` of two events and six buckets: `add` and `sum`",
    "rate-limit": "`RateLimit`: an allowed call and `available`",
    "fine-rate-limit": "`RateLimit<60>`: an allowed call and `available`",
    "settling": "`RateLimit`: entry, `settle` and exit",
    "monthly-limit": "`MonthlyLimit`: an allowed call",
    "concurrency-limit": "`ConcurrencyLimit`: take and release",
    "adaptive-limit": "`AdaptiveLimit`: a call and its result",
    "pacer": "`Pacer`: a turn",
    "burst": "`Pacer` with a burst: a token",
    "warm-up": "`WarmUp`: an allowed call",
    "breaker": "`Breaker`: a call, its result and `state`",
    "small-node": "`Node<2, 0>`: entry, exit and `snapshot`",
    "node": "`Node`: entry, exit and `snapshot`",
    "entry-and-snapshot": "`RateLimit` and `Node<2, 0>`: entry, exit and snapshot",
    "samples": "`Samples<2>`: `record`, `summary` and `mean`",
    "percentile": "`Percentiles<2>`: `record` and `percentile`",
}

M0, M4 = "thumbv6m-none-eabi", "thumbv7em-none-eabihf"
BUDGETS = [
    (M4, "tick-bucket", "ram", 8),
    (M4, "tick-bucket", "data", 0),
    (M4, "tick-bucket", "flash", 256),
    (M4, "tick-bucket", "instructions", 50),
    (M4, "tick-bucket", "divisions", 0),
    (M4, "counting-bucket", "maskings", 0),
    (M0, "tick-bucket", "flash", 400),
    (M0, "sender-limit", "divisions", 0),
    (M4, "sender-limit", "ram", 2048),
    (M4, "leap-array", "flash", 1000),
    (M4, "leap-array", "wide_divisions", 0),
    (M4, "rate-limit", "ram", 96),
    (M4, "rate-limit", "flash", 3000),
    (M4, "rate-limit", "instructions", 800),
    (M4, "rate-limit", "wide_divisions", 0),
    (M0, "fine-rate-limit", "instructions_in_new_bucket", 7999),
    (M4, "breaker", "flash", 2304),
    (M4, "breaker", "wide_divisions", 0),
    (M4, "small-node", "ram", 256),
    (M4, "small-node", "flash", 1500),
    (M4, "small-node", "wide_divisions", 0),
    (M4, "node", "data", 255),
    (M4, "entry-and-snapshot", "flash", 4160),
    (M4, "samples", "wide_divisions", 0),
]

# The compiler's routines for dividing 64 bits or more, which take about a kilobyte.
WIDE_DIVISION = re.compile(r"__aeabi_u?ldivmod|__u?(div|mod|divmod)[dt]i[34]|specialized_div_rem")

# Each instruction takes 1,024 ns, which is at least ten ticks of any machine's counter.
SHIFT = 10


class Cost(NamedTuple):
    flash: int
    ram: int
    data: int
    stack: int
    divisions: int
    wide_divisions: int
    maskings: int
    instructions_in_new_bucket: int
    instructions: int


def whole_cost(target, name):
    image = f"target/{target}/release/{name}"
    environment = {**os.environ, "SHIFT": str(SHIFT)}
    words = subprocess.check_output(["./emulate", target, image], env=environment)
    hz, _first, *calls = struct.unpack("<4I", words)
    code = elf.instructions(image)
    return Cost(
        *elf.size(image),
        stack.need_of(f"{name.replace('-', '_')}::operation", stack.needs(*stack.call_graph(image))),
        sum(bool(re.search("div", f"{it.mnemonic} {it.operands}")) for it in code),
        sum(bool(WIDE_DIVISION.search(symbol)) for symbol in elf.symbols(image)),
        sum(it.mnemonic == "cpsid" for it in code),
        *(round(ticks * 1e9 / hz / 2**SHIFT) for ticks in calls),
    )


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
    if 0 in (control := costs[M4]["warm-up"]):
        sys.exit(f"a warm-up has every kind of cost, but measured as {control}")
    chips = [target.split("-")[0] for target in targets]

    print_table(
        ["Bytes", "RAM", "Stack", *(f"Flash, {chip}" for chip in chips)],
        lambda name: [
            f"{costs[M4][name].ram:,}",
            f"{max(on[name].stack for on in costs.values()):,}",
            *(f"{on[name].flash:,}" for on in costs.values()),
        ],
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
    for target, name, quantity, budget in BUDGETS:
        measured = getattr(costs[target][name], quantity)
        failed |= measured > budget
        verdict = "FAILED" if measured > budget else "ok"
        print(f"test {quantity} of {name} on {target} ... {verdict} ({measured} of {budget})")
    sys.exit(failed)


main(*sys.argv[1:])
