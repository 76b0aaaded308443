"""Results that are at home in a notebook: a short `repr`, a drawn table and `to_pandas`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar, overload

from surgscribe.core.table import Table

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")


class Tabular(ABC):
    """Shows itself through `table`. A dataclass needs `repr=False` to keep this `repr`."""

    @abstractmethod
    def table(self) -> Table: ...

    def __repr__(self) -> str:
        return repr(self.table())

    def __str__(self) -> str:
        return str(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def to_pandas(self) -> "pandas.DataFrame":
        return self.table().to_pandas()


class Listing(Tabular, Sequence[T]):
    """A result that is a collection: it has a length, and can be indexed, sliced and iterated."""

    @abstractmethod
    def _items(self) -> Sequence[T]: ...

    def __len__(self) -> int:
        return len(self._items())

    def __iter__(self) -> Iterator[T]:
        return iter(self._items())

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        return self._items()[index]


class Keyed(Tabular, Mapping[str, T]):
    """A result that is looked up by name, as a dict is."""

    @abstractmethod
    def _entries(self) -> Mapping[str, T]: ...

    def __len__(self) -> int:
        return len(self._entries())

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __getitem__(self, name: str) -> T:
        return self._entries()[name]
