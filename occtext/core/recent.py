"""A cache that belongs to one object. `lru_cache` on a method would keep the object, and its GPU memory, alive."""

from collections import OrderedDict
from collections.abc import Callable, Hashable


class Recent[Value]:
    def __init__(self, size: int) -> None:
        self.size = size
        self.values: OrderedDict[Hashable, Value] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        return key in self.values

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self.values:
            self.values[key] = make()
        self.values.move_to_end(key)
        if len(self.values) > self.size:
            self.values.popitem(last=False)
        return self.values[key]
