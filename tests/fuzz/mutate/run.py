#!/usr/bin/env python3
"""Measures the fuzzer on a random sample of mechanical mutants of libvpmu's models and bank.

Works on a scratch copy of the source, and needs only a C compiler. Prints a line for each mutant.
Exits 1 if under 95% of those that change behaviour are found, or one that is listed as equivalent.
"""

import argparse
import math
import os
import random
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True
from mutants import Mutant, mutants_of

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[2]
MUTATED = ["arch/*/pmu/*.[ch]", "vpmu/bank.[ch]", "vpmu/ring.[ch]", "vpmu/source/exact.c", "vpmu/meter.c",
           "vpmu/exclusion.c"]  # fmt: skip
LIBRARY = ["vpmu/**/*.c", "arch/models.c", "arch/*/pmu/*.c"]
COMPILER = [*shlex.split(os.environ.get("CC", "cc")), "-std=gnu11", "-w", "-pipe", "-D_GNU_SOURCE", "-I."]

# The models to fuzz in turn for a file, by the first of these that its path starts with. Arm's and
# RISC-V's files have functions that must also answer for other models.
MODELS = {
    "arch/x86/pmu/amd": ["amd"],
    "arch/x86/pmu/intel": ["intel"],
    "arch/x86/pmu/lbr": ["intel"],
    "arch/x86/": ["intel", "amd"],
    "arch/arm/": ["armv8", "armv8", "armv8", "amd"],
    "arch/riscv/": ["riscv", "riscv", "riscv", "amd"],
    "": ["intel", "amd", "armv8", "riscv"],
}
FUZZER_SEED = 1
SHORT_RUN_CASES = 1000
MEMORY_BYTES = 1 << 30
TARGET = 0.95

INVALID, IDENTICAL, EQUIVALENT = "does not compile", "same object code", "listed as equivalent"
FOUND, SURVIVED, MISLISTED = "found", "SURVIVED", "FOUND, THOUGH LISTED AS EQUIVALENT"


def paths(patterns: list[str]) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path().glob(pattern))


def compile_file(source: str, level: str, output: str) -> bytes | None:
    done = subprocess.run([*COMPILER, level, "-c", source, "-o", output], stderr=subprocess.DEVNULL)
    return None if done.returncode else Path(output).read_bytes()


@dataclass(frozen=True)
class Run:
    finding: str  # empty if there is none
    cpu_seconds: float


def fuzz(program: str, models: list[str], cases: int, cpu_seconds: int) -> Run:
    def set_limits() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 1))
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [program, str(FUZZER_SEED), str(cases), *models]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=set_limits)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    finding = done.stdout.strip()
    if done.returncode < 0 and done.returncode != -signal.SIGXCPU:
        finding = "a hang" if done.returncode == -signal.SIGVTALRM else "a crash"
    return Run(finding, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


class Workshop:
    """The fuzzer's objects in the current folder, of which a mutant replaces only its own."""

    def __init__(self) -> None:
        library = paths(LIBRARY)
        fuzzer = subprocess.check_output(
            ["make", "-sf", "tools/pmuvm/fuzz/local.mk", "--eval=list: ; @echo $(fuzz_core_sources)", "list"], text=True
        )
        self.levels = {source: "-O1" for source in library}
        self.levels |= {source: "-O2" for source in [*fuzzer.split(), "main.c"] if source.endswith(".c")}
        for source, level in self.levels.items():
            subprocess.run([*COMPILER, level, "-MMD", "-c", source, "-o", f"{source}.o"], check=True)
        self.inputs = {source: Path(f"{source}.d").read_text().split() for source in library}
        self.optimized: dict[str, bytes | None] = {}
        self.known_clean: set[tuple[str, ...]] = set()
        self.link([])
        os.rename("fuzzer", "unmutated")

    def require_clean(self, models: list[str], cases: int, cpu_seconds: int) -> None:
        """A finding counts only if the same run has none without the mutant."""
        key = (*models, str(cases), str(cpu_seconds))
        if key not in self.known_clean and (finding := fuzz("./unmutated", models, cases, cpu_seconds).finding):
            sys.exit(f"with no mutant, {finding}; fix that first")
        self.known_clean.add(key)

    def link(self, mutated: list[str]) -> bool:
        objects = [f"{source}.mutant.o" if source in mutated else f"{source}.o" for source in self.levels]
        return not subprocess.run([*COMPILER, "-o", "fuzzer", *objects], stderr=subprocess.DEVNULL).returncode

    def judge(self, mutant: Mutant, listed: bool, cpu_seconds: int) -> tuple[str, Run | None]:
        file = Path(mutant.path)
        original = file.read_text()
        users = [source for source, inputs in self.inputs.items() if mutant.path in inputs]
        for source in set(users) - set(self.optimized):
            self.optimized[source] = compile_file(source, "-O2", "optimized.o")
        file.write_text(mutant.apply(original))
        try:
            return self.judge_sources(mutant, users, listed, cpu_seconds)
        finally:
            file.write_text(original)

    def judge_sources(self, mutant: Mutant, users: list[str], listed: bool, cpu_seconds: int) -> tuple[str, Run | None]:
        changed = []
        for source in users:
            code = compile_file(source, self.levels[source], f"{source}.mutant.o")
            if code is None:
                return INVALID, None
            if code != Path(f"{source}.o").read_bytes():
                changed.append(source)
        if not changed:
            return IDENTICAL, None
        if not self.link(changed):
            return INVALID, None
        models = next(models for prefix, models in MODELS.items() if mutant.path.startswith(prefix))
        run = fuzz("./fuzzer", models, SHORT_RUN_CASES, cpu_seconds)
        if run.finding:
            self.require_clean(models, SHORT_RUN_CASES, cpu_seconds)
            return MISLISTED if listed else FOUND, run
        if all(compile_file(source, "-O2", "optimized.o") == self.optimized[source] for source in changed):
            return IDENTICAL, None
        if listed:
            return EQUIVALENT, None
        run = fuzz("./fuzzer", models, sys.maxsize, cpu_seconds)
        if run.finding:
            self.require_clean(models, sys.maxsize, min(math.ceil(run.cpu_seconds) + 1, cpu_seconds))
        return FOUND if run.finding else SURVIVED, run


def copy_sources(scratch: Path) -> None:
    for folder in ["vpmu", "arch", "tools/pmuvm/fuzz"]:
        shutil.copytree(TOP / folder, scratch / folder)
    shutil.copy(HERE / "main.c", scratch)


def measure(sample: list[Mutant], cpu_seconds: int) -> bool:
    equivalent = set((HERE / "equivalent").read_text().splitlines())
    workshop = Workshop()
    tally: Counter[str] = Counter()
    for mutant in sample:
        outcome, run = workshop.judge(mutant, mutant.name in equivalent, cpu_seconds)
        tally[outcome] += 1
        detail = f" in {run.cpu_seconds:.2f} s ({run.finding})" if run and run.finding else ""
        print(f"{outcome}{detail}\tline {mutant.line}\t{mutant.name}", flush=True)
    behavioural = tally[FOUND] + tally[MISLISTED] + tally[SURVIVED]
    found = behavioural - tally[SURVIVED]
    print(*(f"{outcome.lower()}: {count}" for outcome, count in sorted(tally.items())), sep="; ")
    print(f"found {found} of {behavioural} that change behaviour ({found / max(behavioural, 1):.1%})")
    return found >= TARGET * behavioural and not tally[MISLISTED]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the sample (default: 1)")
    parser.add_argument("--mutants", type=int, default=400, help="the sample's size (default: 400)")
    parser.add_argument("--seconds", type=int, default=10, help="of CPU time for each mutant (default: 10)")
    parser.add_argument("--only", type=Path, metavar="FILE", help="in place of a sample, the mutants named in FILE")
    parser.add_argument("--list", action="store_true", help="only print the sample")
    options = parser.parse_args()
    if options.mutants < 1 or options.seconds < 1:
        parser.error("--mutants and --seconds take a number from 1")
    if options.only and not options.only.is_file():
        parser.error(f"there is no file {options.only}; give it some lines of an earlier run's output")
    named = {line.split("\t")[-1] for line in options.only.read_text().splitlines()} if options.only else set()

    with tempfile.TemporaryDirectory() as scratch:
        copy_sources(Path(scratch))
        os.chdir(scratch)
        every = [mutant for path in paths(MUTATED) for mutant in mutants_of(path, Path(path).read_text())]
        sample = random.Random(options.seed).sample(every, min(options.mutants, len(every)))
        if options.only:
            sample = [mutant for mutant in every if mutant.name in named]
        print(f"{len(sample)} of {len(every)} mutants", flush=True)
        if not sample:
            return 1
        if options.list:
            print(*(mutant.name for mutant in sample), sep="\n")
            return 0
        return 0 if measure(sample, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
