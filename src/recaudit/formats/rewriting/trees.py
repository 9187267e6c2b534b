"""Apply changes to the values that JSON, a pickle or a NumPy file was loaded into, keeping the type of each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recaudit.data.arrays import Array
from recaudit.formats.containers.inert import StandIn
from recaudit.formats.containers.pickled import Thaw
from recaudit.formats.rewriting.changes import RowChanges, is_removed
from recaudit.formats.table import KEY, VALUE, Table


class UnwritableError(Exception):
    """Says why, for a sentence that goes on from "but"."""


def is_array(node: Any) -> bool:
    return isinstance(node, np.ndarray) or (isinstance(node, StandIn) and node.name in ("_reconstruct", "_frombuffer"))


def value_of(node: Any) -> Any:
    return Thaw().value(node)


def with_array(node: Any, values: Array) -> Any:
    """`node`, holding these values in its own type."""
    values = np.ascontiguousarray(values, value_of(node).dtype)
    if isinstance(node, np.ndarray):
        return values
    if node.name == "_frombuffer":
        return node.changed(arguments=(values.tobytes(), node.arguments[1], values.shape, "C"))
    version, _, element, _, _ = node.state
    return node.changed(state=(version, values.shape, element, False, values.tobytes()))


def holds_objects(node: Any) -> bool:
    return isinstance(node, StandIn) and node.name == "_reconstruct" and isinstance(node.state[-1], list)


def with_objects(node: StandIn, objects: list[Any]) -> StandIn:
    if len(objects) != len(node.state[-1]):
        raise UnwritableError("it is an array of Python objects, which cannot change its length")
    return node.changed(state=(*node.state[:-1], objects))


def items_of(node: Any) -> dict[Any, Any] | None:
    items = node.items if isinstance(node, StandIn) else node
    return items if isinstance(items, dict) else None


def with_items(node: Any, items: dict[Any, Any]) -> Any:
    return node.changed(items=items) if isinstance(node, StandIn) else items


def _like(old: Any, new: Any) -> Any:
    return int(new) if isinstance(value_of(old), int) and str(new).isdecimal() else str(new)


def _without(node: Any, removed: set[str]) -> Any:
    def is_kept(entry: Any) -> bool:
        value = value_of(entry)
        return not is_removed(value[0] if isinstance(value, list | tuple) else value, removed)

    if isinstance(node, list | tuple | set | frozenset):
        return type(node)(filter(is_kept, node))
    if (items := items_of(node)) is not None:
        return with_items(node, {key: value for key, value in items.items() if is_kept(key)})
    if is_array(node) and not holds_objects(node):
        values = value_of(node)
        return with_array(node, values[np.array([is_kept(value) for value in values.tolist()], bool)])
    if isinstance(node, StandIn) and node.name in ("set", "frozenset") and node.arguments:
        return node.changed(arguments=(_without(node.arguments[0], removed),))
    raise UnwritableError("its lists are of a kind that recaudit cannot write")


def changed_record(record: Any, values: Mapping[str, Any], list_column: str, removed: set[str] | None) -> Any:
    """A record is a mapping of fields, or a row whose columns are named by their positions."""
    if not values and removed is None:
        return record
    is_row = isinstance(record, list | tuple)
    fields = {str(position): cell for position, cell in enumerate(record, 1)} if is_row else dict(record)
    fields |= {column: _like(fields.get(column), value) for column, value in values.items()}
    if removed is not None:
        fields[list_column] = _without(fields[list_column], removed)
    return type(record)(fields.values()) if is_row else fields


def _changed_entry(
    key: Any, entry: Any, table: Table, values: dict[str, Any], changes: RowChanges, line: int
) -> tuple[Any, Any]:
    removed = changes.removed_entries.get(line)
    if KEY in values and table.form == "mapping":
        key = _like(key, values.pop(KEY))
    if table.form != "rows" and VALUE in table.header:
        return key, changed_record({VALUE: entry}, values, VALUE, removed)[VALUE]
    return key, changed_record(entry, values, changes.list_column, removed)


def _changed_entries(entries: list[tuple[Any, Any]], table: Table, changes: RowChanges) -> list[tuple[Any, Any]]:
    if len(entries) != len(table):
        raise UnwritableError("it stores its table column by column")
    if table.form == "list" and (len(changes.dropped) or any(new.column == KEY for new in changes.cells)):
        raise UnwritableError("its entries are known by their positions alone")
    new_values = changes.values_by_line()
    for line, values in new_values.items():
        entries[line - 1] = _changed_entry(*entries[line - 1], table, values, changes, line)
    dropped = set(changes.dropped.tolist())
    kept = [entry for line, entry in enumerate(entries, 1) if line not in dropped]
    return kept + [_changed_entry(*entries[0], table, dict(row), RowChanges(), 0) for row in changes.added]


def _changed_array(node: Any, changes: RowChanges) -> Any:
    values = np.array(value_of(node))
    if values.ndim != 2 or changes.removed_entries or changes.added or values.dtype.kind not in "iuf":
        raise UnwritableError("it is an array that this change does not fit into")
    for new in changes.cells:
        numbers = new.values.cast(int).to_numpy()
        if not np.array_equal(numbers.astype(values.dtype), numbers):
            raise UnwritableError(f"the new numbers do not fit its type, {values.dtype}")
        values[new.lines - 1, int(new.column) - 1] = numbers
    return with_array(node, np.delete(values, changes.dropped - 1, axis=0))


def changed_table(node: Any, table: Table, changes: RowChanges) -> Any:
    """The node that `table` was made from, with the changes."""
    if holds_objects(node) and len(node.state[1]) == 1:
        return with_objects(node, changed_table(list(node.state[-1]), table, changes))
    if is_array(node):
        return _changed_array(node, changes)
    if (items := items_of(node)) is not None:
        return with_items(node, dict(_changed_entries(list(items.items()), table, changes)))
    if isinstance(node, list | tuple):
        return type(node)(entry for _, entry in _changed_entries(list(enumerate(node)), table, changes))
    raise UnwritableError("it holds a pandas frame or another object that recaudit cannot write")
