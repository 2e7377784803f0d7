"""The modules that a program has loaded on its device, and their kernels."""

import os
from functools import cached_property, lru_cache
from itertools import pairwise
from math import prod
from struct import Struct

from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.memory import Device
from cudabuiltins.emulator.device.variables import Variables
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.origins import Origins
from cudabuiltins.emulator.parameters import parameter_offsets
from cudabuiltins.isa.chips import MAX_THREADS, USUAL_SHARED
from cudabuiltins.model.source import Source
from cudabuiltins.ptx.files import parse_source
from cudabuiltins.toolchain.symbols import kernel_names


class Module:
    def __init__(self, device: Device, ptx: bytes, owner: str) -> None:
        """PTX with no line table stands under the name of its `owner`."""
        # Its path is absolute, so that the paths of sources stay so: the program may be in another folder.
        self._source = Source(f"{owner}.ptx", ptx, is_saved=False)
        self.device = device
        _, self.syntax = parse_source(self._source)
        self.variables = Variables(device, self.syntax)
        self._kernels: dict[str, Kernel] = {}

    def kernel(self, symbol: str) -> "Kernel | None":
        function = self.syntax.functions.get(symbol)
        if function and function.entry and symbol not in self._kernels:
            self._kernels[symbol] = Kernel(self, symbol)
        return self._kernels.get(symbol)

    @property
    def path(self) -> str:
        return self._source.path

    def origins(self) -> Origins:
        return Origins(self._source, self.syntax, compiled=bool(self.syntax.files))


class Kernel:
    def __init__(self, module: Module, symbol: str) -> None:
        self.module, self.function = module, module.syntax.functions[symbol]
        #: What the program has raised its limit of dynamic shared memory to.
        self.opted_in: int | None = None
        #: Its attributes for clusters. The sizes are 0 unless they are set.
        self.required_cluster, self.allows_large_clusters = [0, 0, 0], False
        #: No kernel of another process has the same.
        self.key = os.urandom(8)
        self.sizes = [each.size or 0 for each in self.function.params]
        self.linked = lru_cache(maxsize=8)(self._link)

    @cached_property
    def name(self) -> str:
        return kernel_names([self.function.name])[0]

    @cached_property
    def decoded(self) -> Decoded:
        return Decoded(self.module.syntax, self.function, self.module.origins())

    @property
    def dynamic_limit(self) -> int:
        return max(USUAL_SHARED - self.decoded.static_shared, 0) if self.opted_in is None else self.opted_in

    @property
    def most_threads(self) -> int:
        directives = self.function.directives
        return prod(directives.get("reqntid") or directives.get("maxntid") or (MAX_THREADS,))

    def with_clusters(self, launch: Launch) -> Launch:
        if launch.cluster is None and any(self.required_cluster):
            x, y, z = (each or 1 for each in self.required_cluster)
            return launch._replace(cluster=(x, y, z))
        return launch.with_clusters_of(self.function)

    def padded(self, values: bytes) -> bytes:
        """Its parameters, given their values with nothing between them."""
        return self._with_padding.pack(*self._without_padding.unpack(values))

    @cached_property
    def _without_padding(self) -> Struct:
        return Struct("".join(f"{size}s" for size in self.sizes))

    @cached_property
    def _with_padding(self) -> Struct:
        offsets, end = parameter_offsets(self.function)
        return Struct("".join(f"{after - start}s" for start, after in pairwise([*offsets.values(), end])))

    def _link(self, launch: Launch) -> Linked:
        return Linked(self.module.device, self.module.variables, self.decoded, launch)
