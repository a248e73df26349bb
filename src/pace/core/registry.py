"""`Registry`: the terms, rewards, observations, exporters or drivers that PACE has, and those that others add."""

from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from typing import Any, TypeVar

from pace.errors import InputError, MissingExtensionError, suggestion

Item = TypeVar("Item")


class Registry(dict[str, Item]):
    """Items by name: PACE's own in their order, and then the others' in that of their names.

    Another package names its item in the entry point group `pace.KINDs`, and it is loaded when it is first asked for.
    `make` turns such an object into an item, and raises TypeError if it cannot. `reserved` are further names of PACE's.
    """

    def __init__(
        self,
        kind: str,
        make: Callable[[Any], Item],
        own: Iterable[tuple[str, Item]] = (),
        reserved: Iterable[str] = (),
    ) -> None:
        super().__init__(own)
        self._kind, self._make, self._own = kind, make, (*self, *reserved)

    @property
    def added(self) -> dict[str, Item]:
        return {name: item for name, item in self.items() if name not in self._own}

    def add(self, name: str, given: Any) -> None:
        """It may replace an earlier addition, but none of PACE's own."""
        if name in self._own:
            raise InputError(f"PACE has a {self._kind} '{name}' of its own; give yours another name")
        try:
            self[name] = self._make(given)
        except TypeError as error:
            raise InputError(f"'{name}' is not a usable {self._kind}: {error}") from error
        for key in sorted(self.added):
            self[key] = self.pop(key)

    def name_of(self, given: Any) -> str:
        """Takes a name, or an object with a `name`, and makes sure that the item is here."""
        if isinstance(given, str):
            self.find(given)
            return given
        self.add(name := str(getattr(given, "name", given)), given)
        return name

    def find(self, name: str) -> Item:
        if name not in self:
            self._load(name)
        return self[name]

    def _load(self, name: str) -> None:
        installed = entry_points(group=f"pace.{self._kind}s")
        if name not in installed.names:
            known = dict.fromkeys([*self._own, *self, *installed.names])
            raise MissingExtensionError(
                f"unknown {self._kind} '{name}'; if it is another package's, install that. Or else, "
                + suggestion(name, known)
            )
        source = installed[name].value
        try:
            loaded = installed[name].load()
        except Exception as error:  # another package's import can fail in any way
            raise MissingExtensionError(f"the {self._kind} '{name}' does not load from {source}: {error!r}") from error
        if isinstance(own_name := getattr(loaded, "name", name), str) and own_name != name:
            raise MissingExtensionError(f"the entry point '{name}' leads to {source}, whose name is '{own_name}'")
        self.add(name, loaded)


def instance_of(kind: type[Item]) -> Callable[[Any], Item]:
    def checked(given: Any) -> Item:
        if not isinstance(given, kind):
            raise TypeError(f"it must be an instance of pace.extensions.{kind.__name__}")
        return given

    return checked
