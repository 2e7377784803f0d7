"""A program's fatbins, with their kernels and variables. Each is read when it is first needed."""

from collections.abc import Callable, Iterator
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.host.kernels import Kernel, Module
from cudabuiltins.host.runtime.connection import Connection
from cudabuiltins.host.runtime.handlers import Failure, NotModelled
from cudabuiltins.host.runtime.memory import Memory
from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import decode
from cudabuiltins.ptx.linking import linked
from cudabuiltins.toolchain import fatbins

#: In `fatbinary_section.h`, the version of a wrapper that lists the fatbins which were linked.
_LINK_VERSION = 2
#: A file of `libcudadevrt`, which such a program gets whether it needs it or not.
_DEVICE_RUNTIME = b"_cuda_device_runtime_cu_"


class Symbol(NamedTuple):
    """Its wrapper and its name are addresses in the program."""

    binary: int
    name: int
    size: int = 0


class Binaries:
    def __init__(self, host: Connection, memory: Memory, arch: Callable[[], Arch]) -> None:
        self._host, self._memory, self._arch = host, memory, arch
        #: By the addresses that stand for them on the host.
        self.functions: dict[int, Symbol] = {}
        self.variables: dict[int, Symbol] = {}
        #: By where the program keeps its pointer to each, until that is set.
        self.managed: dict[int, Symbol] = {}
        self.kernels: dict[int, Kernel] = {}
        self._buffers: dict[int, Region] = {}
        self._texts: dict[int, list[dict[Arch, bytes]]] = {}
        self._modules: dict[int, Module] = {}

    def forget(self, binary: int) -> None:
        """A library was unloaded, and another may get its addresses."""
        for table in (self.functions, self.variables, self.managed):
            for address in [address for address, symbol in table.items() if symbol.binary == binary]:
                del table[address]
                self.kernels.pop(address, None)
                self._buffers.pop(address, None)
        self._texts.pop(binary, None)
        self._modules.pop(binary, None)

    def unload(self) -> None:
        """Each module will start afresh, unless the program holds pointers to its managed variables."""
        kept = {
            symbol.binary for address, symbol in self.variables.items() if self._memory.holder_of(address)
        }
        self._modules = {binary: self._modules[binary] for binary in kept}
        self._buffers = {
            at: buffer for at, buffer in self._buffers.items() if self.variables[at].binary in kept
        }
        self.kernels.clear()

    def newest_target(self) -> Arch | None:
        """That of the first fatbin that has any PTX."""
        for binary in dict.fromkeys(each.binary for each in self.functions.values()):
            if targets := [arch for part in self._texts_of(binary) for arch in part]:
                return max(targets)
        return None

    def kernel(self, address: int) -> Kernel:
        if address not in self.kernels:
            if address not in self.functions:
                raise Failure("InvalidDeviceFunction", f"{address:#x} is no kernel")
            module, name = self._look_up(self.functions[address])
            kernel = module.kernel(name)
            if kernel is None:
                raise Failure("InvalidDeviceFunction", f"the code for {self._arch()} has no `{name}`")
            self.kernels[address] = kernel
        return self.kernels[address]

    def buffer(self, address: int) -> Region:
        """That of a `__device__`, `__constant__` or `__managed__` variable."""
        if address not in self._buffers:
            if address not in self.variables:
                raise Failure("InvalidSymbol", "it is given no variable of the device; leave out any `&`")
            symbol = self.variables[address]
            module, name = self._look_up(symbol)
            variable = module.syntax.scope.find(name)
            self._buffers[address] = (  # The compiler may have dropped one that no kernel uses.
                module.variables.buffer_of(variable)
                if variable
                else self._memory.device.allocate(name, np.zeros(symbol.size, np.uint8))
            )
        return self._buffers[address]

    def module(self, binary: int) -> Module:
        if binary not in self._modules:
            module = self._modules[binary] = self.load(self._texts_of(binary))
            for pointer in [pointer for pointer, each in self.managed.items() if each.binary == binary]:
                self._place_managed(module, pointer)
        return self._modules[binary]

    def load(self, parts: list[dict[Arch, bytes]]) -> Module:
        """Make a module, given each of its files' PTX for each target."""
        arch = self._arch()
        texts = [text for part in parts if (text := fatbins.best_for(arch, part))]
        if not texts:
            flag = f"-gencode arch=compute_{arch.number}{arch.suffix},code=compute_{arch.number}{arch.suffix}"
            reason = (
                f"the program carries no PTX that {arch} can run; build it with `{flag}`, or pass `--arch`"
            )
            raise NotModelled(reason, "NoKernelImageForDevice")
        try:
            return Module(self._memory.device, linked(texts), self._host.program)
        except Error as error:
            raise NotModelled(f"its PTX cannot be read: {error}", "InvalidPtx") from None

    def texts_in(self, fatbin: int) -> dict[Arch, bytes]:
        header = self._host.read(fatbin, fatbins.HEADER_SIZE)
        content = self._host.read(fatbin, fatbins.HEADER_SIZE + fatbins.size_of_rest(header))
        return {
            arch: text for arch, text in fatbins.modules_in(content).items() if _DEVICE_RUNTIME not in text
        }

    def _look_up(self, symbol: Symbol) -> tuple[Module, str]:
        return self.module(symbol.binary), decode(self._host.read_text(symbol.name))

    def _place_managed(self, module: Module, pointer: int) -> None:
        symbol = self.managed.pop(pointer)
        name = decode(self._host.read_text(symbol.name))
        buffer = self._memory.share(name, symbol.size)
        if variable := module.syntax.scope.find(name):
            module.variables.put_in(variable, buffer)
        self._host.write(pointer, buffer.base.to_bytes(8, "little"))
        self.variables[buffer.base], self._buffers[buffer.base] = symbol, buffer

    def _texts_of(self, binary: int) -> list[dict[Arch, bytes]]:
        if binary not in self._texts:
            self._texts[binary] = list(map(self.texts_in, self._fatbins_of(binary)))
        return self._texts[binary]

    def _fatbins_of(self, binary: int) -> Iterator[int]:
        _, version, fatbin, linked_ones = self._host.read_as(binary, "iiQQ")
        if version != _LINK_VERSION:
            return iter([fatbin])
        return takewhile(bool, (self._host.read_as(address, "Q")[0] for address in count(linked_ones, 8)))
