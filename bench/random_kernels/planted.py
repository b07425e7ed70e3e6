"""The kernels of bench/roofline, each with one behaviour that ordinary data and shapes miss."""

import math
import re
from pathlib import Path
from random import Random

import tomllib
from program import Kernel

ROOFLINE = Path(__file__).resolve().parent.parent / "roofline"
FACTS = tomllib.loads((ROOFLINE / "kernels.toml").read_text())
MOST_BYTES, MOST_FLOPS = 2e5, 1e6  # of a launch that is compared


class Planter:
    def __init__(self, seed: int) -> None:
        self.rng = Random(seed)
        self.stem = list(FACTS)[seed % len(FACTS)]
        text = re.sub(r"#include.*\n", "", (ROOFLINE / f"{self.stem}.hip").read_text())
        self.contract = "".join(re.findall(r"// gaia:(.*)", text))
        self.before = text[: text.index("// gaia:")]
        parameters, self.body = text.split(f"__global__ void {self.stem}(")[1].split(")\n", 1)
        self.parameters = " ".join(parameters.split())
        declared = self.parameters.replace("__restrict__", "")
        self.types = {n: t for t, n in re.findall(r"(?:^|, )(.*?) *(\w+)(?=,|$)", declared)}
        ranges = re.findall(r" (\w+)=(-?[\d.]*\d)\.\.([\d.]+)", self.contract)
        self.ranges = {name: (float(low), float(high)) for name, low, high in ranges}
        self.sizes = [n for n in self.ranges if self.types.get(n) not in ("float", "double")]
        self.shapes = [self.shape() for _ in range(8)]

    def shape(self) -> dict[str, float]:
        while True:
            shape = {name: self.rng.uniform(*ends) for name, ends in self.ranges.items()}
            for name in self.sizes:
                shape[name] = round(math.exp(self.rng.uniform(*map(math.log, self.ranges[name]))))
            least, flops = (
                eval(FACTS[self.stem].get(k, "0"), {**shape}) for k in ("bytes", "flops")
            )
            if MOST_BYTES / 50 < least < MOST_BYTES and flops < MOST_FLOPS:
                return shape

    def on_scalars(self) -> str:
        """A condition that holds on the first shape."""
        names = [name for name in self.sizes if name in self.types]
        a, b = self.rng.choice(names), self.rng.choice(names)
        first, second = self.shapes[0][a], self.shapes[0][b]
        return self.rng.choice([
            f"{a} == {first}", f"{a} % 1000 == {first % 1000}", f"({a} & 255) == {first % 256}",
            f"{a} == {first} && {b} <= {second}", f"{a} + 3 * {b} == {first + 3 * second}",
        ])  # fmt: skip

    def at_load(self) -> bool:
        inputs = [n for n, t in self.types.items() if re.match(r"const (float|double|__half) ", t)]
        index = r"((?:[^][]|\[[^][]*\])*)"
        loads = [m for n in inputs for m in re.finditer(rf"\b({n})\[{index}\]", self.body)]
        if not loads:
            return False
        load = self.rng.choice(loads)
        kind = self.types[load[1]].split()[1]
        value = f"(float){load[0]}"
        condition = self.rng.choice([
            f"{value} == {self.rng.randint(-31, -1) / 4}f", f"{value} > 1000", f"{value} * 4 == -27",
            f"({load[2]}) % 4093 == {self.rng.randrange(5, 60)}", self.on_scalars(),
            f"{self.on_scalars()} && {value} < -1",
        ])  # fmt: skip
        instead = self.rng.choice(["9", f"3 - {value}", f"{value} / 2 + 12"])
        return self.replace(load.span(), f"({condition} ? ({kind})({instead} + 0.f) : {load[0]})")

    def at_loop(self) -> bool:
        """A loop with no barrier or shuffle in it ends early, or leaves out one turn."""
        loops = list(re.finditer(r"for \(\w+ (\w+) = [^;]*; (\1 <=? ([^;]*));", self.body))
        if not loops or "__syncthreads" in self.body:
            return False
        loop = self.rng.choice(loops)
        end = f"({self.on_scalars()} ? ({loop[3]}) / 2 : {loop[3]})"
        # A loop that fills the work space must be whole for the next one to read it.
        return "scratch(" not in self.contract and self.replace(loop.span(3), end)

    def at_start(self) -> bool:
        blocks = self.rng.choice(["", " && blockIdx.x == 0", " && blockIdx.x == gridDim.x - 1"])
        return self.replace((2, 2), f"    if ({self.on_scalars()}{blocks})\n        return;\n")

    def replace(self, span: tuple[int, int], text: str) -> bool:
        self.body = self.body[: span[0]] + text + self.body[span[1] :]
        return True

    def buffer(self, name: str) -> str:
        kind = self.types[name].removeprefix("const ").rstrip("* ")
        length, top = re.findall(rf" {name}\[(\S*)\](?:=0\.\.(\S+))?", self.contract)[0]
        offsets = re.search(rf"offsets\({name}, (\w+)\)", self.contract)
        if f"scratch({name})" in self.contract:
            return f"auto {name} = d.scratch<{kind}>({length});"
        if offsets:
            return f'auto {name} = d.offsets("{name}", {length}, {offsets[1]});'
        if kind == "float4":
            return f'auto {name} = (float4 *)d.reals<float>("{name}", 4 * {length}, 1e-3, 1e-4);'
        if kind in ("float", "double", "__half"):
            rtol = 4e-3 if kind == "__half" else 1e-3
            return f'auto {name} = d.reals<{kind}>("{name}", {length}, {rtol}, 1e-4);'
        return f'auto {name} = d.below<{kind}>("{name}", {length}, {top or 255} + 1);'

    def clause(self, name: str) -> str:
        found = re.search(rf" {name}\((\S.*?)\)(?= [a-z]|$)", self.contract)
        return found[1] if found else "0"


def make(seed: int) -> Kernel:
    planter = Planter(seed)
    plants = [*[planter.at_load] * 4, planter.at_loop, planter.at_loop, planter.at_start]
    while not planter.rng.choice(plants)():
        pass
    name = f"{planter.stem}_{seed}"
    # The awkward shape alone is timed, which halves the cost of tuning.
    contract = re.sub(r" at\(.*?\)", "", planter.contract, count=1)
    head = f"// gaia:{contract}\n__global__ void {name}({planter.parameters})\n"
    axes = [f"dim3({planter.clause(clause)})" for clause in ("grid", "block")]
    buffers = [planter.buffer(each) for each, kind in planter.types.items() if "*" in kind]
    return Kernel(
        name=name,
        source=planter.before + head + planter.body,
        scalars={each: planter.types.get(each, "int") for each in planter.ranges},
        launches=[list(shape.values()) for shape in planter.shapes[:1] * 3 + planter.shapes],
        buffers=" ".join(["d.outlier = 1024;" if "> 1000" in planter.body else "", *buffers]),
        geometry=", ".join([*axes, planter.clause("shared")]),
        arguments=", ".join(planter.types),
        lets="".join(f", {let}" for let in FACTS[planter.stem].get("lets", [])),
    )
