"""Decides which regions of a graph Gaia's kernels take over, and replaces those."""

from __future__ import annotations

import collections
import operator
import os
import re
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._inductor import lowering
from torch._inductor.graph import GraphLowering
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Graph, Node

from . import search
from .kernel import OPERATOR, Kernel, kernel_for, pack
from .layout import expression_of, hint_of, memory_order
from .outcome import say
from .regions import LIBRARY_CALLS, PRODUCTS, Cutter, Region, is_size, name_of
from .source import Inexpressible, Source
from .ties import bit_exact
from .trial import trial

MARGIN = 1.02
MOST_ROUNDS = 4
# Below this, any kernel takes as long as its launch.
LEAST_ELEMENTS = 1024
# A region with products is tried whole only up to this size, since it is cut again if it loses.
MOST_PRODUCTS, MOST_AROUND_PRODUCTS = 3, 24
# Each search has a Python with PyTorch, and compilers.
MOST_SEARCHES, SEARCH_BYTES = 8, 2 << 30


@dataclass
class Verdict:
    why_not: str = ""
    settled: bool = True
    seconds: list[float] | None = None  # as trial() gives them


@dataclass
class Site:
    region: Region
    source: Source
    kernel: Kernel
    why_left: str = ""


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"


def _inductor_fuses(node: Node) -> bool:
    node = node.args[0] if node.target is operator.getitem else node
    has_kernel = node.target in lowering.lowerings and node.target not in lowering.fallbacks
    return bool(has_kernel and not LIBRARY_CALLS.fullmatch(name_of(node)))


def _cut_bytes(region: Region, taken: set[Node]) -> int:
    """The traffic that Inductor could have saved by fusing the region with its neighbours."""
    cut = {x for x, other in region.neighbours if other not in taken and _inductor_fuses(other)}
    return sum(2 * hint_of(x.meta["val"].numel()) * x.meta["val"].itemsize for x in cut)


def _is_channels_first(region: Region) -> bool:
    images = [x for node in region.inputs + region.outputs if (x := node.meta["val"]).dim() == 4]
    return any(
        memory_order(x) == [0, 1, 2, 3] and hint_of(x.size(1)) > 1 and hint_of(x.stride(1)) > 1
        for x in images
    )


def _is_tiny(region: Region) -> bool:
    counts = [expression_of(x.meta["val"].numel()) for x in region.inputs + region.outputs]
    return all(count.is_Integer and count < LEAST_ELEMENTS for count in counts)


def _size_nodes(graph: Graph) -> dict[Any, tuple[Node, Any, int]]:
    """For each symbol, a node that is it, or else a tensor, the operator that reads it and an axis."""
    found: dict[Any, tuple[Node, Any, int]] = {}
    for node in graph.find_nodes(op="placeholder"):
        x = node.meta.get("val")
        if is_size(node):
            found[expression_of(x)] = node, None, 0
        elif isinstance(x, torch.Tensor) and x.layout == torch.strided:
            for read, sizes in (("sym_size", x.shape), ("sym_stride", x.stride())):
                for axis, size in enumerate(sizes):
                    found.setdefault(expression_of(size), (node, read, axis))
    return found


@dataclass
class Rewriter:
    simulated: str  # the GPU that runs CPU tensors, or ""
    force: bool  # a correct kernel is used even where it is slower
    trains: bool  # the graphs are a forward and a backward one
    settings: dict[str, str | None]
    identity: str  # of Gaia, PyTorch and the settings
    peer_options: dict[str, Any]
    verdicts: dict[Kernel, Verdict] = field(default_factory=dict)

    def _judge(self, site: Site, jobs: int, trials: ThreadPoolExecutor) -> Verdict:
        kernel = site.kernel
        place = self.identity, kernel.device.product, kernel.text
        if why_not := search.recall(search.digest(place)):
            return Verdict(why_not)
        found = kernel.found if kernel.library and kernel.found else kernel.load(jobs)
        if found.why_not:
            if found.settled:
                search.note(search.digest(place), found.why_not)
            return Verdict(found.why_not, found.settled)
        if refusal := kernel.layouts(kernel.example)[2]:
            return Verdict(f"its kernel could not be verified at these sizes ({refusal})")
        name = search.digest(place, found.identity, self.peer_options)
        if not (result := search.recall(name)):
            try:
                module = site.region.module
                result = trials.submit(lambda: trial(kernel, module(), self.peer_options)).result()
            except Exception as error:
                return Verdict(f"its trial failed: {_first_line(error)}", settled=False)
            search.note(name, result)
        return Verdict(result["fault"], seconds=result.get("seconds"))

    def _judge_all(self, sites: list[Site]) -> None:
        new = {site.kernel: site for site in sites if site.kernel not in self.verdicts}
        cores = int(self.settings["GAIA_JOBS"] or len(os.sched_getaffinity(0)))
        room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 // SEARCH_BYTES
        count = max(min(len(new), cores, room, MOST_SEARCHES), 1)
        with ThreadPoolExecutor(count) as searches, ThreadPoolExecutor(1) as trials:
            jobs = max(cores // count, 1)
            verdicts = searches.map(lambda site: self._judge(site, jobs, trials), new.values())
            self.verdicts.update(zip(new, verdicts))

    def _why_left(self, site: Site, taken: set[Node]) -> str:
        verdict = self.verdicts[site.kernel]
        if verdict.why_not or not verdict.seconds:
            return verdict.why_not
        own, peer, byte = verdict.seconds
        site.kernel.outcome.seconds, site.kernel.outcome.inductor_seconds = own, peer
        if self.force:
            return ""
        if own * MARGIN > peer:
            return "Inductor's kernels are as fast or faster"
        if own * MARGIN + _cut_bytes(site.region, taken) * byte > peer:
            return "Inductor may gain more by fusing it with its neighbours"
        return ""

    def _sites(self, graph: Graph, place: torch.device, barred: set[Node]) -> list[Site]:
        """Bars what no reference can hold, and the products of regions that they make too large."""
        symbols = _size_nodes(graph)
        while True:
            before, sources = len(barred), []
            for region in filter(Region.has_work, Cutter(graph, place, barred).regions()):
                products = [x for x in region.members if name_of(x) in PRODUCTS]
                large = len(products) > MOST_PRODUCTS or len(region.members) > MOST_AROUND_PRODUCTS
                barred.update(products if large else [])
                try:
                    source = Source(region)
                    if any(type(size) is not int and size not in symbols for size in source.sizes):
                        raise Inexpressible("a size that the graph is not given", None)
                    sources.append((region, source))
                except Inexpressible as error:
                    barred.update([error.node] if error.node else region.members)
            if len(barred) == before:
                return [Site(r, s, kernel_for(s.text, place, self.simulated)) for r, s in sources]

    def _choose(self, graph: Graph, place: torch.device) -> list[Site]:
        """Where a region is lost, it is cut again without the operations that may be to blame."""
        barred = bit_exact(graph, self.trains)
        tried: list[Site] = []
        turns_images = not self.force and GraphLowering.decide_layout_opt(
            graph.owning_module, is_inference=False
        )
        for _ in range(MOST_ROUNDS):
            sites = self._sites(graph, place, barred)
            for site in sites:
                if _is_tiny(site.region) and not self.force:
                    site.why_left = "it is too small to be worth a search"
                elif turns_images and _is_channels_first(site.region):
                    site.why_left = "Inductor may change its layout; make the model channels_last"
            open_sites = [site for site in sites if not site.why_left]
            self._judge_all(open_sites)
            taken = {x for site in sites for x in site.region.members}
            before = len(barred)
            for site in open_sites:
                site.why_left = self._why_left(site, taken)
                blamed = re.findall(r"(?:aten|prims)::(\w+)", site.why_left)[-1:] or PRODUCTS
                barred.update(
                    x for x in site.region.nodes if site.why_left and name_of(x) in blamed
                )
            tried += sites
            if len(barred) == before:
                break
        # A partition that stands in several places counts as used if it is in any of them.
        for site in [*tried, *(site for site in sites if not site.why_left)]:
            site.kernel.outcome.why_left = site.why_left
        return sites

    def _replace(self, graph: Graph, site: Site, new: dict[Node, Node]) -> None:
        """`new` has what stands for the outputs of the regions that were replaced before."""
        region, symbols = site.region, _size_nodes(graph)

        def size_of(size: Any) -> Any:
            if type(size) is int:
                return size
            node, read, axis = symbols[size]
            if read:
                target = getattr(torch.ops.aten, read).int
                value = target(node.meta["val"], axis)
                node = graph.call_function(target, (node, axis))
                node.meta["val"] = value
            return node

        with graph.inserting_before(region.members[-1]):
            inputs = [new.get(x, x) for x in region.inputs]
            arguments = (
                pack(site.source.text),
                self.simulated,
                inputs,
                [*map(size_of, site.source.sizes)],
            )
            call = graph.call_function(OPERATOR, arguments)
            call.meta["val"] = [x.meta["val"] for x in region.outputs]
            call.meta["eager_input_vals"] = torch.fx.map_arg(arguments, lambda x: x.meta["val"]), {}
            for n, output in enumerate(region.outputs):
                new[output] = graph.call_function(operator.getitem, (call, n))
                new[output].meta["val"] = output.meta["val"]
                output.replace_all_uses_with(new[output])

    def _trouble(self, why: str) -> None:
        if self.settings["GAIA_MODE"] == "require":
            raise RuntimeError(f"GAIA_MODE=require, but a partition has no verdict: {why}")
        say(f"warning: a partition is left to PyTorch for now: {why}")

    def _tell(self, sites: list[Site]) -> None:
        outcomes = [kernel.outcome for kernel in dict.fromkeys(site.kernel for site in sites)]
        if os.environ.get("GAIA_VERBOSE") == "1":
            for outcome in outcomes:
                say(str(outcome))
        troubles = collections.Counter(v.why_not for v in self.verdicts.values() if not v.settled)
        for why, _ in troubles.most_common(1):
            self._trouble(why)
        if any(outcome.searched for outcome in outcomes):
            used = sum(not site.why_left for site in sites)
            where = f"a simulated {self.simulated}" if self.simulated else "the GPU"
            say(f"{used} of a graph's {len(sites)} partitions run Gaia's kernels on {where}")

    def rewrite(self, graph: Graph) -> bool:
        """Returns whether compiling the graph again would give the same result."""
        self.verdicts.clear()
        kind = "cpu" if self.simulated else "cuda"
        values = [node.meta.get("val") for node in graph.nodes]
        places = [x.device for x in values if isinstance(x, torch.Tensor) and x.device.type == kind]
        for place in dict.fromkeys(places):
            try:
                sites = self._choose(graph, place)
            except Exception as error:
                if os.environ.get("GAIA_VERBOSE") == "1":
                    traceback.print_exc()
                self._trouble(f"Gaia failed on a graph: {_first_line(error)}")
                return False
            new: dict[Node, Node] = {}
            for site in sites:
                if not site.why_left:
                    self._replace(graph, site, new)
            stable_topological_sort(graph)
            replaced = {x for site in sites if not site.why_left for x in site.region.nodes}
            for node in reversed(graph.nodes):
                if node in replaced and not node.users:
                    graph.erase_node(node)
            self._tell(sites)
        return all(verdict.settled for verdict in self.verdicts.values())
