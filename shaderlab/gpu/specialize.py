"""The `specialize=` argument: values for specialization constants, and sweeps over them."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..corpus.corpus import Corpus
from ..corpus.grouping import Pipeline
from ..spirv.constants import SpecConstant, spec_constants
from ..spirv.module import Module

Specialize = Mapping[Any, Any] | Sequence[Mapping[Any, Any]] | None
Given = dict[str, dict[int, bytes]]  # by module and SpecId


class Specializer:
    """A key is a SpecId or a constant's name, or a module name or glob over a mapping of those.

    A list of values is a sweep, several sweeps multiply, and a list of mappings gives chosen combinations.
    """

    def __init__(self, corpus: Corpus, specialize: Specialize) -> None:
        self.corpus = corpus
        self._constants = cache(lambda slot: spec_constants(Module(corpus.table, slot)))
        # Each choice lists (module pattern, constant, values), with patterns last so that they override.
        self.choices: list[list[tuple[str, int | str, list[Any]]]] = []
        for choice in (
            [specialize or {}] if specialize is None or isinstance(specialize, Mapping) else specialize
        ):
            if not isinstance(choice, Mapping):
                raise TypeError(
                    "specialize takes {constant: value}, {module: {constant: value}}, or a list of those"
                )
            common = {key: value for key, value in choice.items() if not isinstance(value, Mapping)}
            groups = [("*", common), *((key, own) for key, own in choice.items() if key not in common)]
            self.choices.append(
                [(str(p), k, self._values(str(p), k, v)) for p, own in groups for k, v in own.items()]
            )

    def _values(self, pattern: str, key: int | str, value: Any) -> list[Any]:
        if not any(self._matches(module, pattern, key) for module in self.corpus.names):
            where = "no module" if pattern == "*" else f"no module that matches {pattern!r}"
            raise ValueError(
                f"{where} has the specialization constant {key!r}: see sl.spec_constants(corpus)"
            )
        values = list(value) if pd.api.types.is_list_like(value) else [value]
        if not values:
            raise ValueError(f"the sweep of specialization constant {key!r} has no values")
        return [v.item() if isinstance(v, np.generic) else v for v in values]

    def _matches(self, module: str, pattern: str, key: int | str) -> list[SpecConstant]:
        if module != pattern and not fnmatchcase(module, pattern):
            return []
        return [c for c in self._constants(self.corpus.slot(module)) if key in (c.spec_id, c.name)]

    def variants(self, pipeline: Pipeline) -> Iterator[tuple[str | None, Given]]:
        """Each specialization of a pipeline, as its label and its values."""
        seen = set()
        for choice in self.choices or [[]]:
            places = [
                [(s.module, c) for s in pipeline.stages for c in self._matches(s.module, p, k)]
                for p, k, _ in choice
            ]
            axes = [(own, values) for own, (_, _, values) in zip(places, choice, strict=True) if own]
            for values in product(*(values for _, values in axes)):
                chosen = {
                    (m, c.spec_id): (c, v) for (own, _), v in zip(axes, values, strict=True) for m, c in own
                }
                given: Given = {}
                for (module, spec_id), (constant, value) in chosen.items():
                    try:
                        given.setdefault(module, {})[spec_id] = constant.type.pack(value)
                    except ValueError as error:
                        raise ValueError(f"{module}: specialization constant {spec_id}: {error}") from None
                ordered = sorted(chosen.values(), key=lambda pair: pair[0].spec_id)
                label = ", ".join(dict.fromkeys(f"{constant.spec_id}={value}" for constant, value in ordered))
                if (mark := repr(sorted((m, sorted(own.items())) for m, own in given.items()))) not in seen:
                    seen.add(mark)
                    yield label or None, given
