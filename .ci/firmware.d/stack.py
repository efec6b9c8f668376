"""Bounds the stack that a function needs, from its frame and those of all that it can call.

As a program, it fails if a function of the whole-API image is over the budget. A call through a
pointer, such as to the user's clock, counts as needing none.

Usage: stack.py TARGET
"""

import math
import re
import sys
from collections import defaultdict

import elf

BUDGET = 1024
# What each of these parts of the image calls has a larger one.
LARGER_BUDGETS = [
    # A slot's need grows with what it joins.
    ("a slot of four limits and three nodes", "whole_api::slots::call_all", 1216),
    # A step of its controller works on a copy of all that it has learnt.
    ("an adaptive limit", "whole_api::limits::call_adaptive", 1408),
]

# It keeps a copy of a window's percentiles, which is its result and cannot be smaller.
CONTROL = "whole_api::statistics::copy_percentiles"
COPY = 3720
# These hold the subjects of the calls, and make each call in a frame of its own.
DRIVERS = re.compile(r"main|whole_api::(?!.*closure)")

PUSH = re.compile(r"v?push(?:\.w)? \{(.*)\}")
RESERVE = re.compile(r"sub(?:\.w|w)? sp, (?:sp, )?#(\w+)|addi sp, sp, -(\w+)|str.*\[sp, #-(\w+)\]!")
RESERVE_BY_REGISTER = re.compile(r"(add|sub)(\.w)? sp, (sp, )?[rast]\d+")
NEAR_CALL = re.compile(r"(?:bl?|b\w*\.w|j|jal) 0x([0-9a-f]+) <")
FAR_CALL = re.compile(r"auipc (\w+), (\w+);j(?:al)?r (?:(-?\w+)\()?\1")


def bytes_reserved(text):
    if pushed := PUSH.match(text):
        return sum(8 if register.startswith("d") else 4 for register in pushed[1].split(", "))
    if reserved := RESERVE.match(text):
        return int(reserved[reserved.lastindex], 0)
    return math.inf if RESERVE_BY_REGISTER.match(text) else 0


def call_target(code, following):
    text = f"{code.mnemonic} {code.operands};{following.mnemonic} {following.operands}"
    if near := NEAR_CALL.match(text):
        return int(near[1], 16)
    if far := FAR_CALL.match(text):
        return (code.address + (int(far[2], 0) << 12) + int(far[3] or "0", 0)) % 2**32
    return None


def call_graph(image):
    """The frame of each function of the image, and what it calls."""
    instructions = elf.instructions(image)
    function_at = {code.address: code.function for code in instructions}
    frames, callees = defaultdict(int), defaultdict(set)
    for code, following in zip(instructions, instructions[1:] + instructions[:1]):
        frames[code.function] += bytes_reserved(f"{code.mnemonic} {code.operands}")
        if target := call_target(code, following):
            callees[code.function] |= {function_at[target]} - {code.function}
    return frames, callees


def needs(frames, callees):
    """The most stack that each function needs."""

    def need(function, callers=()):
        if function in callers:
            return math.inf
        below = (need(callee, (*callers, function)) for callee in callees[function])
        return frames[function] + max(below, default=0)

    return {function: need(function) for function in list(frames)}


def need_of(name, needs):
    return max(need for function, need in needs.items() if function.startswith(name))


def reached_from(function, callees):
    return {function}.union(*(reached_from(callee, callees) for callee in callees[function]))


def main(target):
    frames, callees = call_graph(f"target/{target}/release/whole-api")
    found = needs(frames, callees)
    copying = need_of(CONTROL, found)
    # A frame that large is reserved through a register on the other chips.
    if copying < COPY or (target.startswith("thumbv7em") and copying > COPY + BUDGET):
        sys.exit(f"{target}: a copy of the percentiles needs {copying} bytes of stack")

    def check(what, functions, budget):
        need, function = max((found[name], name) for name in functions if not DRIVERS.match(name))
        if need > budget:
            sys.exit(f"{target}: {function} needs {need} bytes of stack")
        print(f"test stack of {what} on {target} ... ok (at most {need} bytes; budget {budget})")

    rest = set(found)
    for what, part, budget in LARGER_BUDGETS:
        reached = reached_from(next(name for name in found if name.startswith(part)), callees)
        check(what, reached, budget)
        rest -= reached
    check("any other call", rest, BUDGET)


if __name__ == "__main__":
    main(*sys.argv[1:])
