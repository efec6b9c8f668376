"""Fails if the whole-API image has floating point, in software or in hardware.

Usage: floats.py TARGET
"""

import re
import sys

import elf

SOFT_FLOAT = re.compile(r"__aeabi_(c?[dfh]|u?[il]2[dfh])|__[a-z]+[hsdt]f([sdt]i|[23])?\b")


def floats_in(image):
    routines = {name for name in elf.symbols(image) if SOFT_FLOAT.search(name)}
    # Every instruction of Arm's FPU, and no other, starts with a v. The RISC-V targets have none.
    opcodes = {code.mnemonic for code in elf.instructions(image) if code.mnemonic.startswith("v")}
    return sorted(routines | opcodes)


def main(target):
    images = f"target/{target}/release"
    if not floats_in(f"{images}/control-float"):
        sys.exit(f"{target}: the control's floating point was not found")
    if found := floats_in(f"{images}/whole-api"):
        sys.exit(f"{target}: floating point: {', '.join(found)}")
    print(f"test no floating point on {target} ... ok")


main(*sys.argv[1:])
