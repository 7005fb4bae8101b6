"""``DataTree.loess``."""

from collections.abc import Callable, Hashable
from pathlib import PurePosixPath
from typing import Any

import xarray as xr

from ..containers.xarray.variables import smoothable
from .xarray import XarrayAccessor


@xr.register_datatree_accessor("loess")
class TreeAccessor:
    """The verbs of ``Dataset.loess``, on each node that has numbers along `dim`."""

    def __init__(self, tree: xr.DataTree) -> None:
        self._tree = tree

    def smooth(self, dim: Hashable, **options: Any) -> xr.DataTree:
        """Smooth each node. The options are those of ``Dataset.loess.smooth``."""
        return self._replaced(self._call("smooth", dim, options))

    def detrend(self, dim: Hashable, **options: Any) -> xr.DataTree:
        """Detrend each node. The options are those of ``Dataset.loess.detrend``."""
        return self._replaced(self._call("detrend", dim, options))

    def fit(self, dim: Hashable, **options: Any) -> TreeResult:
        """Fit each node. The options are those of ``Dataset.loess.fit``."""
        return TreeResult(self._call("fit", dim, options))

    def decompose(self, dim: Hashable, **options: Any) -> TreeResult:
        """Decompose each node. The options are those of ``Dataset.loess.decompose``."""
        return TreeResult(self._call("decompose", dim, options))

    def _call(self, verb: str, dim: Hashable, options: dict[str, Any]) -> dict[str, Any]:
        roles = [options.get(role) for role in ("x", "weights", "by")]
        names, results = [role for role in roles if isinstance(role, str)], {}
        for path, node in self._tree.subtree_with_keys:
            if smoothable(data := node.to_dataset(), dim, names):
                results[path] = _call_on(path, getattr(XarrayAccessor(data), verb), dim, **options)
        if not results:
            raise ValueError(f"No node has numbers along dim={dim!r}. Pass another dim.")
        return results

    def _replaced(self, results: dict[str, xr.Dataset]) -> xr.DataTree:
        nodes = {path: node.to_dataset() for path, node in self._tree.subtree_with_keys}
        others = {path: data.copy(deep=True) for path, data in nodes.items() if path not in results}
        return xr.DataTree.from_dict(nodes | others | results, name=self._tree.name)


class TreeResult:
    """A `Fit` or `Decomposition` for each node. Their members give trees, and ``[path]`` one."""

    def __init__(self, nodes: dict[str, Any]) -> None:
        self._nodes = nodes

    def __repr__(self) -> str:
        return "\n".join(f"{path}: {result!r}" for path, result in self._nodes.items())

    def __getitem__(self, path: str) -> Any:
        return self._nodes[path.strip("/") or "."]

    def __dir__(self) -> list[str]:
        members = dir(next(iter(self._nodes.values())))
        return [name for name in members if name[0] != "_" and name not in ("plot", "to_frame")]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in dir(self):
            raise AttributeError(f"A tree of results has no {name!r}. Pick a node with [path].")
        return _gather({path: getattr(result, name) for path, result in self._nodes.items()})


def _call_on(path: str, method: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call the method of one node. An argument that is a tree stands for its node at `path`."""
    try:
        own_args = [_node_of(value, path) for value in args]
        own_options = {name: _node_of(value, path) for name, value in options.items()}
        return method(*own_args, **own_options)
    except Exception as error:
        error.add_note(f"This was in the node {str(PurePosixPath('/', path))!r}.")
        raise


def _node_of(value: Any, path: str) -> Any:
    if not isinstance(value, xr.DataTree):
        return value
    nodes = dict(value.subtree_with_keys)
    if path not in nodes:
        raise KeyError(
            f"The tree that was passed has no node {path!r}. Pass one with the fitted nodes, or "
            "pick a node of the fit with [path]."
        )
    return nodes[path].to_dataset()


def _gather(members: dict[str, Any]) -> Any:
    first = next(iter(members.values()))
    if callable(first):
        return lambda *args, **options: _gather(
            {path: _call_on(path, method, *args, **options) for path, method in members.items()}
        )
    if isinstance(first, dict):
        return {key: _gather({path: m[key] for path, m in members.items()}) for key in first}
    return xr.DataTree.from_dict(members)
