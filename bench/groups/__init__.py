"""The rows, one file a group.  To add a group, write its file and list it here."""

from . import (batch, defaults, drop, large, memory, overhead, pool_pass, program, replay,
               sweep, temp, transaction, trim, truncate)

# Rows that make few files come first: a file system can be slow for minutes
# after it has deleted many.
GROUPS = [module.GROUP for module in (
    drop, sweep, truncate, temp, defaults, overhead, pool_pass, trim, large, replay,
    batch, transaction, memory, program)]
