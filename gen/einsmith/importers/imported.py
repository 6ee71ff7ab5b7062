"""A table that an importer is writing, with the files of its constants."""

import re
from collections.abc import Iterable, Mapping

from einsmith.files import text_of
from einsmith.importers import toml

BANNER = "# Written by einsmith import, which replaces this file when it runs again.\n"


class Imported:
    def __init__(self, library: str) -> None:
        self.library = library
        self.warnings: list[str] = []  # each with its place in the file
        self._settings: dict[str, toml.Value] = {"name": library}
        self._sections: dict[str, str] = {}  # by header
        self._constants: dict[bytes, str] = {}

    @property
    def file_name(self) -> str:
        return f"{self.library}.toml"

    def add(self, header: str, entries: Mapping[str, toml.Value], remarks: Iterable[str]) -> None:
        self._sections[header] = toml.section(header, entries, remarks)

    def allow(self, row: str, warnings: Iterable[str]) -> None:
        self._sections[f"kernel.{row}"] += toml.entry("allow", sorted(set(warnings))) + "\n"

    def add_constant(self, row: str, operand: str, content: bytes) -> str:
        """The name of the file that holds it. Equal constants share one."""
        return self._constants.setdefault(content, f"{self.library}.{row}.{operand}.npy")

    def use_rules(self, text: str) -> None:
        self._settings["rules"] = self._constants[text.encode()] = (
            f"{self.library}.library.rules.toml"
        )

    def files(self) -> dict[str, bytes]:
        """By name, with the table last."""
        table = "\n".join(
            [BANNER, toml.section("library", self._settings), *self._sections.values()]
        ).encode()
        return {name: content for content, name in self._constants.items()} | {
            self.file_name: table
        }

    def constants_of(self, earlier: bytes) -> set[str] | None:
        """The files that an earlier table of this name has, or None if no import wrote it."""
        text = text_of(earlier)
        if BANNER.strip() not in text:
            return None
        return set(re.findall(rf'"({self.library}\.\w+\.\w+\.(?:npy|toml))"', text, re.ASCII))
