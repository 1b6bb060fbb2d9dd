/*
 * ledger.c
 *		A list of what this transaction did, from which a rollback takes its part.
 *
 * Subtransaction IDs only rise, so the entries of a running subtransaction and
 * of its children are always the end of the list, and a subcommit costs nothing.
 * Only appending allocates, so the rest is safe at commit and abort.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "ledger.h"

static char *
entry_at(const Ledger *ledger, int index)
{
	return (char *) ledger->entries + index * ledger->entry_size;
}

static void *
resize(void *array, Size size)
{
	return array == NULL ? MemoryContextAlloc(TopMemoryContext, size) : repalloc(array, size);
}

/* Add a zeroed entry for the current subtransaction.  The next call may move it. */
void *
ledger_append(Ledger *ledger)
{
	if (ledger->count == ledger->capacity)
	{
		int capacity = ledger->capacity * 2 + 16;

		ledger->entries = resize(ledger->entries, capacity * ledger->entry_size);
		ledger->made_in = resize(ledger->made_in, capacity * sizeof(SubTransactionId));
		ledger->capacity = capacity;
	}
	ledger->made_in[ledger->count] = GetCurrentSubTransactionId();
	return memset(entry_at(ledger, ledger->count++), 0, ledger->entry_size);
}

/* Take an entry out for good, whatever becomes of the current subtransaction. */
void
ledger_remove(Ledger *ledger, int index)
{
	int later = --ledger->count - index;

	Assert(index >= 0 && later >= 0);
	memmove(entry_at(ledger, index), entry_at(ledger, index + 1), later * ledger->entry_size);
	memmove(&ledger->made_in[index], &ledger->made_in[index + 1], later * sizeof(SubTransactionId));
}

/* Roll back a subtransaction and its children, newest entry first. */
void
ledger_undo_since(Ledger *ledger, SubTransactionId subid)
{
	while (ledger->count > 0 && ledger->made_in[ledger->count - 1] >= subid)
	{
		ledger->count--;
		if (ledger->undo != NULL)
			ledger->undo(entry_at(ledger, ledger->count));
	}
}
