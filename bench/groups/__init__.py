"""The rows, one file a group.  A new file with a GROUP is found by itself."""

from importlib import import_module
from pkgutil import iter_modules

# The groups that use most memory are neighbours: a virtual machine can take
# seconds a gigabyte to get back memory that it has left idle.
FIRST = ["drop", "sweep", "truncate", "temp", "defaults", "overhead", "pool_pass", "large", "trim",
         "replay"]

_FOUND = {found.name: import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)}
GROUPS = [_FOUND[name].GROUP for name in dict.fromkeys([*FIRST, *_FOUND])
          if hasattr(_FOUND.get(name), "GROUP")]
