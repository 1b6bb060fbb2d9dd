"""The rows, one file a group.  A new file with a GROUP is found by itself."""

from importlib import import_module
from pkgutil import iter_modules

from ..harness.lab import Group

# The groups that use most memory are neighbours: a virtual machine can take
# seconds a gigabyte to get back memory that it has left idle.
FIRST = ["drop", "clients", "sweep", "truncate", "empty", "temp", "defaults", "overhead",
         "large", "trim", "autovacuum", "replay"]

# The groups that share a published table.  Any other has its own.
TABLES = {
    "Everyday statements": ("drop", "clients", "truncate", "temp", "defaults", "batch"),
    "Large tables, VACUUM and replay": ("large", "trim", "autovacuum", "replay"),
}

_FOUND = {found.name: import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)}
GROUPS = [_FOUND[name].GROUP for name in dict.fromkeys([*FIRST, *_FOUND])
          if hasattr(_FOUND.get(name), "GROUP")]


def table_of(group: Group) -> str:
    return next((title for title, names in TABLES.items() if group.name in names), group.title)
