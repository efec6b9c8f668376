"""Fails if the whole-API image can keep interrupts masked for too many instructions.

It follows every path from each instruction that masks them to the one that unmasks them. A loop, a
call or a return on the way also fails, as its length is unknown.

Usage: masked.py TARGET
"""

import re
import sys

import elf

BUDGET = 30

MASK = re.compile(r"cpsid i|csrrci? \w+, mstatus, ")
UNMASK = re.compile(r"msr primask, |csrsi? mstatus, ")
JUMP = re.compile(r"(b|b\.w|j) ")
BRANCH = re.compile(r"(cbn?z|b(eq|ne|hs|lo|mi|pl|hi|ls|ge|lt|gt|le)[uz]?(\.w)?) ")
LEAVE = re.compile(r"(blx?|bx\w*|tb[bh]|jalr?|jr|m?ret)\b|pop.*pc|\w+(\.w)? pc,")


class Code:
    def __init__(self, image):
        self.instructions = elf.instructions(image)
        self.text = [f"{code.mnemonic} {code.operands}" for code in self.instructions]
        self.index_at = {code.address: index for index, code in enumerate(self.instructions)}

    def successors(self, index):
        text = self.text[index]
        if not (JUMP.match(text) or BRANCH.match(text)):
            return [index + 1]
        target = self.index_at[int(re.search(r"0x([0-9a-f]+) <", text)[1], 16)]
        if JUMP.match(text):
            return [target]
        # RISC-V skips the unmasking if interrupts were masked before, by someone else.
        ends = [way for way in (index + 1, target) if self.enables_at_once(way)]
        return ends or [index + 1, target]

    def enables_at_once(self, index):
        return re.match(r"(li [^;]*;)?csrsi? mstatus", ";".join(self.text[index : index + 2]))

    def longest_from(self, index, path=()):
        """The most instructions from this one to the unmasking, both included."""
        text = self.text[index]
        if UNMASK.match(text):
            return 1
        if LEAVE.match(text) or index in path or len(path) > 10 * BUDGET:
            code = self.instructions[index]
            sys.exit(f"no bound on the critical section at {code.address:#x} in {code.function}")
        return 1 + max(self.longest_from(way, (*path, index)) for way in self.successors(index))

    def sections(self):
        """The length and function of every critical section."""
        return [
            (self.longest_from(index + 1), code.function)
            for index, code in enumerate(self.instructions)
            if MASK.match(self.text[index])
        ]


def main(target):
    images = f"target/{target}/release"
    if max(Code(f"{images}/control-masked").sections())[0] <= BUDGET:
        sys.exit(f"{target}: the control's long critical section was not found")
    sections = Code(f"{images}/whole-api").sections()
    length, function = max(sections)
    if length > BUDGET:
        sys.exit(f"{target}: {function} masks interrupts for {length} instructions")
    print(
        f"test critical sections on {target} ... ok"
        f" (the longest of {len(sections)} has {length} instructions; budget {BUDGET})"
    )


main(*sys.argv[1:])
