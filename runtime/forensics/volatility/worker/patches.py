# SPDX-License-Identifier: MIT OR LicenseRef-Volatility-Software-License-1.0
"""Changes to single plugins. Each is made in memory, and only if the plugin could be imported."""

import contextlib
import logging
import sys
from typing import Any, Dict, Iterator, List, Tuple

from volatility3.framework import exceptions, renderers
from volatility3.framework.configuration import requirements
from volatility3.framework.renderers import format_hints
from volatility3.framework.symbols import SymbolSpace, linux

PREVIEW_BYTES = 64
# Every page of every architecture is a multiple of this.
MIN_PAGE_BYTES = 4096
COMPARED_DWARF2JSON = (0, 9, 0)
# The most that execve accepts.
ARGUMENT_BYTES = 6 << 20


def list_suspicious_regions(malfind: Any) -> None:
    """Volatility 2.28.2 has this test inverted, and lists every region that is not suspicious."""

    def regions(self: Any, task: Any) -> Iterator[Tuple[Any, bytes]]:
        layer = task.add_process_layer()
        symbols = self.context.modules[self.config["kernel"]].symbol_table_name
        for region in task.get_map_iter() if layer else []:
            if region.is_suspicious(self.context, symbols):
                yield region, self.context.layers[layer].read(region.links.start, PREVIEW_BYTES, pad=True)

    malfind.Malfind._list_injections = regions


def add_module_base(lsmod: Any) -> None:
    run = lsmod.Lsmod.run

    def rows(plugin: Any, grid: Any) -> Iterator[Tuple[int, Any]]:
        kernel = plugin.context.modules[plugin.config["kernel"]]
        for level, cells in grid._generator:
            module = kernel.object("module", offset=int(cells[0]), absolute=True)
            yield level, (*cells, format_hints.Hex(module.get_module_base()))

    def run_with_base(self: Any) -> Any:
        grid = run(self)
        return renderers.TreeGrid([*grid.columns, ("Base", format_hints.Hex)], rows(self, grid))

    lsmod.Lsmod.run = run_with_base
    # For the linter, whose mock run ends at the first grid.
    lsmod.Lsmod.added_columns = ["Base"]


def sample_of(layer: Any, start: int, size: int) -> str:
    """Hex, without the zeroes at its end. It is empty if no page is in the image."""
    if not any(layer.is_valid(page) for page in range(start, start + size, MIN_PAGE_BYTES)):
        return ""
    return layer.read(start, size, pad=True).rstrip(b"\0").hex() or "00"


def add_samples(malfind: Any) -> None:
    """With `sample-bytes`, each row also has that much of its region, and the files that its process maps."""
    plugin = malfind.Malfind
    is_windows = ".windows." in malfind.__name__
    listed, run, generator = plugin.get_requirements, plugin.run, plugin._generator

    def with_option(_: Any) -> List[Any]:
        about = "Add this many bytes of each region, and the process's mapped files"
        return [*listed(), requirements.IntRequirement("sample-bytes", about, optional=True)]

    def files_of(self: Any, task: Any) -> str:
        names = set()
        with contextlib.suppress(exceptions.InvalidAddressException):
            for region in task.get_vad_root().traverse() if is_windows else task.mm.get_vma_iter():
                names.add(region.get_file_name() if is_windows else region.get_name(self.context, task))
        return "\n".join(sorted(name for name in names if isinstance(name, str)))

    def rows(self: Any, tasks: Any) -> Iterator[Tuple[int, Any]]:
        most = self.config.get("sample-bytes")
        if not most:
            yield from generator(self, tasks)
            return
        for task in tasks:
            found = list(generator(self, [task]))
            if not found:
                continue
            layer, files = self.context.layers[task.add_process_layer()], files_of(self, task)
            for level, cells in found:
                start, end = int(cells[2]), int(cells[3]) + is_windows
                yield level, (*cells, sample_of(layer, start, min(most, end - start)), files)

    def run_with_samples(self: Any) -> Any:
        grid = run(self)
        if not self.config.get("sample-bytes"):
            return grid
        return renderers.TreeGrid([*grid.columns, ("Sample", str), ("Files", str)], grid._generator)

    plugin.get_requirements, plugin.run, plugin._generator = classmethod(with_option), run_with_samples, rows


def accept_rule_text(yarascan: Any) -> None:
    scan = yarascan.YaraScan
    options, compile_options = scan.get_yarascan_option_requirements, scan.process_yara_options

    def options_with_text() -> List[Any]:
        return [*options(), requirements.StringRequirement("yara_rules", "Whole YARA rules (as text)", optional=True)]

    def compile_text(config: Dict[str, Any]) -> Any:
        text = config.get("yara_rules")
        if text is None:
            return compile_options(config)
        # An include would read a file that nobody has checked against --root.
        if not yarascan.USE_YARA_X:
            return yarascan.yara.compile(source=text, includes=False)
        compiler = yarascan.yara_x.Compiler()
        compiler.enable_includes(False)
        compiler.add_source(text)
        return compiler.build()

    scan.get_yarascan_option_requirements = staticmethod(options_with_text)
    scan.process_yara_options = staticmethod(compile_text)


def attach_network_methods(ip: Any) -> None:
    """The plugin attaches them as it starts, too late for types that an earlier plugin has made Volatility resolve."""
    table = linux.LinuxKernelIntermedSymbols
    construct = table.__init__

    def construct_with_network(self: Any, *args: Any, **kwargs: Any) -> None:
        construct(self, *args, **kwargs)
        with contextlib.suppress(ValueError):  # A kernel without networking.
            ip.network.NetSymbols.apply(self)

    table.__init__ = construct_with_network


def read_older_capabilities(_: Any) -> None:
    """A recent dwarf2json names the set by its typedef before 6.3 too, which Volatility takes for the layout of 6.3."""
    newer = linux.extensions.kernel_cap_t
    read_newer, read_older = newer.get_capabilities, linux.extensions.kernel_cap_struct.get_capabilities
    newer.get_capabilities = lambda self: (read_older if self.has_member("cap") else read_newer)(self)


def accept_built_symbols(_: Any) -> None:
    """Meaning to refuse files from an old dwarf2json, the plugin refuses those of every other producer too."""
    verify = SymbolSpace.verify_table_versions

    def verify_as_recent(self: Any, producer: str, validator: Any, tables: Any = None) -> bool:
        is_built = any(self[name].producer and self[name].producer.name == "pagewalk" for name in tables or self)
        if is_built and producer == "dwarf2json":
            return validator(COMPARED_DWARF2JSON, None)
        return verify(self, producer, validator, tables)

    SymbolSpace.verify_table_versions = verify_as_recent


def tell_of_unread_libraries(library_list: Any) -> None:
    """The loader's list is found through pages that are often not resident, and the plugin then gives nothing."""
    libraries = library_list.LibraryList._get_task_libraries

    def checked(self: Any, task: Any) -> Iterator[Tuple[int, str]]:
        found = list(libraries(self, task))
        yield from found
        areas = [area for area in task.mm.get_vma_iter() if area.vm_file] if task.mm else []
        starts = {area.vm_start: int(area.vm_file) for area in areas}
        program = {int(area.vm_file) for area in areas if area.vm_start <= task.mm.start_code < area.vm_end}
        code = {int(area.vm_file) for area in areas if area.get_protection()[2] == "x"} - program
        unlisted = code - {starts.get(address) for address, _ in found}
        if unlisted:
            logging.getLogger("volatility3").error(
                f"pid {task.tgid} maps code from {len(unlisted)} files that were not found on its loader's list"
            )

    library_list.LibraryList._get_task_libraries = checked


def add_newest_record(kmsg: Any) -> None:
    """The plugin's loop ends on reaching the head of the ring, before it reads it."""
    run = kmsg.Kmsg_5_10_to_.run

    def run_to_head(self: Any) -> Iterator[Tuple[Any, ...]]:
        yield from run(self)
        buffer = self.vmlinux.object_from_symbol("prb").dereference()
        ring = buffer.desc_ring
        index = ring.head_id.counter % (1 << ring.count_bits)
        desc, info = (
            self.vmlinux.object(name, offset=array + index * self.vmlinux.get_type(name).size, absolute=True)
            for name, array in (("prb_desc", ring.descs), ("printk_info", ring.infos))
        )
        state = kmsg.DescStateEnum((desc.state_var.counter >> (8 * self.long_unsigned_int_size - 2)) & 3)
        if state.name in ("desc_committed", "desc_finalized"):
            facility, level, *origin = self.get_prefix(info)
            for line in (*self.get_log_lines(buffer.text_data_ring, desc, info), *self.get_dict_lines(info)):
                yield (self.get_facility_text(facility), self.get_level_text(level), *origin, line)

    kmsg.Kmsg_5_10_to_.run = run_to_head


def read_long_arguments(psaux: Any) -> None:
    """The plugin takes more than a page of arguments for damage."""
    read = psaux.PsAux._get_command_line_args

    def read_any_length(self: Any, task: Any, name: str) -> Any:
        text = read(self, task, name)
        if not isinstance(text, renderers.UnreadableValue):
            return text
        layer, length = task.add_process_layer(), task.mm.arg_end - task.mm.arg_start
        with contextlib.suppress(exceptions.InvalidAddressException):
            if layer and 0 < length <= ARGUMENT_BYTES:
                arguments = self.context.layers[layer].read(task.mm.arg_start, length)
                return arguments.rstrip(b"\0").replace(b"\0", b" ").decode(errors="replace")
        return text

    psaux.PsAux._get_command_line_args = read_any_length


_pending = {
    "linux.kmsg": add_newest_record,
    "linux.psaux": read_long_arguments,
    "linux.library_list": tell_of_unread_libraries,
    "linux.malware.hidden_modules": accept_built_symbols,
    "mac.malfind": list_suspicious_regions,
    "linux.malware.malfind": add_samples,
    "windows.malware.malfind": add_samples,
    "linux.lsmod": add_module_base,
    "linux.capabilities": read_older_capabilities,
    "linux.ip": attach_network_methods,
    "yarascan": accept_rule_text,
}


def apply() -> None:
    for name in list(_pending):
        module = sys.modules.get(f"volatility3.plugins.{name}")
        if module:
            _pending.pop(name)(module)
