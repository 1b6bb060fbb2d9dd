"""The rows, one file a group.  To add a group, write its file and list it here."""

from . import (batch, defaults, drop, large, memory, overhead, pool_pass, program, replay,
               sweep, temp, transaction, trim, truncate)

# The groups that use most memory are neighbours: a virtual machine can take
# seconds a gigabyte to get back memory that it has left idle.
GROUPS = [module.GROUP for module in (
    drop, sweep, truncate, temp, defaults, overhead, pool_pass, large, trim, replay,
    batch, transaction, memory, program)]
