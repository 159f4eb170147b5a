"""A cache that belongs to one object. `lru_cache` on a method would keep the object, and its GPU memory, alive."""

from collections import OrderedDict
from collections.abc import Callable, Hashable


class Recent[Value]:
    def __init__(self, size: int) -> None:
        self.size = size
        self.values: OrderedDict[Hashable, Value] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value = self.values[key] if key in self.values else make()
        self.put(key, value)
        return value

    def put(self, key: Hashable, value: Value) -> None:
        self.values[key] = value
        self.values.move_to_end(key)
        if len(self.values) > self.size:
            self.values.popitem(last=False)
