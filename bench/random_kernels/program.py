"""The program that runs kernels beside the code made from them."""

import re
from dataclasses import dataclass

from values import HELPERS

HEADERS = "assert.h", "float.h", "hip/hip_runtime.h", "hip/hip_fp16.h"
HEAD = "".join(f"#include <{name}>\n" for name in HEADERS) + HELPERS
PROGRAM = """#include "compare.h"
#include <assert.h>
#include <float.h>
#include <map>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <tuple>
{helpers}
static void *gaia_scratch(size_t bytes, hipStream_t)
{{
    void *memory = nullptr;
    (void)hipMalloc(&memory, bytes);
    return memory;
}}
{kernels}
int main(int, char **argv)
{{
    switch (atoi(argv[1])) {{{cases}
    }}
}}
"""
CASE = """
    case {number}:
        compare("{names}", {{{launches}}}, [](Data &d, const double *at, bool made) {{
            {scalars}
            {buffers}
            if (made)
                {made};
            else
                plain_{name}::original<<<{geometry}>>>({arguments});
            return hipGetLastError();
        }});
        break;"""


@dataclass
class Kernel:
    name: str
    source: str  # with its mark
    scalars: dict[str, str]  # the type of each number of a launch
    launches: list[list[float]]
    buffers: str  # statements that take them from the Data `d`
    geometry: str  # for <<<...>>>
    arguments: str
    lets: str = ""  # what gaia_launch takes besides


def case(number: int, kernel: Kernel, code: str) -> str:
    scalars = enumerate(kernel.scalars.items())
    launch = f"{kernel.name}<<<{kernel.geometry}>>>({kernel.arguments})"
    call = f"gaia_launch({kernel.arguments}{kernel.lets}, 0)"
    return CASE.format(
        number=number,
        name=kernel.name,
        names=" ".join(kernel.scalars),
        launches=", ".join(f"{{{', '.join(map(str, each))}}}" for each in kernel.launches),
        scalars=" ".join(f"{kind} {name} = at[{i}];" for i, (name, kind) in scalars),
        buffers=kernel.buffers,
        made=f"return made_{kernel.name}::{call}" if code else f"made_{kernel.name}::{launch}",
        geometry=kernel.geometry,
        arguments=kernel.arguments,
    )


def program(pairs: list[tuple[Kernel, str]]) -> str:
    """A kernel with no code is marked, for gaia-cc to tune. The one argument picks a pair."""
    sources = []
    for kernel, code in pairs:
        plain = re.sub(r"// gaia:.*\n", "", kernel.source).replace(kernel.name, "original")
        sources.append(f"namespace plain_{kernel.name} {{\n{plain}}}\n")
        sources.append(f"namespace made_{kernel.name} {{\n{code or kernel.source}}}\n")
    cases = [case(number, *pair) for number, pair in enumerate(pairs)]
    return PROGRAM.format(helpers=HELPERS, kernels="".join(sources), cases="".join(cases))
