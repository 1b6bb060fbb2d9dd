/*
 * ledger.h
 *		A list of what this transaction did, from which a rollback takes its part.
 */
#ifndef FASTDROP_LEDGER_H
#define FASTDROP_LEDGER_H

typedef struct Ledger
{
	/* Set by the owner, in the definition. */
	Size entry_size;
	void (*undo)(void *entry); /* called for each entry that is rolled back; may be NULL */

	void *entries; /* an array of count entries, oldest first */
	int count;

	/* Private. */
	SubTransactionId *made_in;
	int capacity;
} Ledger;

extern void *ledger_append(Ledger *ledger);
extern void ledger_remove(Ledger *ledger, int index);
extern void ledger_undo_since(Ledger *ledger, SubTransactionId subid);

static inline void
ledger_clear(Ledger *ledger)
{
	ledger->count = 0;
}

#endif /* FASTDROP_LEDGER_H */
