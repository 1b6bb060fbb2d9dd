/*
 * run.c
 *		Work that can be left out for as long as a transaction only truncates.
 *
 * A restarted sequence's new file makes a rollback undo nextval(), which any
 * later query may call.  A table's new files can matter to any later query too,
 * where that may start a subtransaction unseen.  Neither matters if the
 * transaction just ends.
 *
 * A "run" is a series of top-level TRUNCATE statements, without triggers, in a
 * transaction that had written nothing, so that no deferred trigger can follow.
 * During a run those files are put off.  Anything else that the session starts
 * ends the run, and the files are made first.  We hold the exclusive locks all
 * the while, so nobody can tell.  A run is also the only time when a statement's
 * tables may be sketches.
 */
#include "postgres.h"

#include "access/relation.h"
#include "commands/sequence.h"

#include "drop/drop.h"
#include "ledger.h"
#include "relfile/renew.h"
#include "truncate/kept.h"
#include "truncate/run.h"
#include "truncate/running.h"

static bool is_open = false;
static bool owes_tables = false;
static Ledger sequences = {.entry_size = sizeof(Oid)};

/* Before a top-level TRUNCATE takes its first lock: start a run, if it may. */
void
run_begin(void)
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		is_open = true;
}

bool
run_is_open(void)
{
	return is_open;
}

void
run_put_off_restart(Oid sequence)
{
	Assert(is_open);
	*(Oid *) ledger_append(&sequences) = sequence;
}

/* Have all kept tables get their files when the run ends. */
void
run_put_off_tables(void)
{
	Assert(is_open);
	owes_tables = true;
}

/* Do what was put off. */
void
run_end(void)
{
	if (likely(!is_open))
		return;
	is_open = false;
	running_fill_in_sketches();

	for (int i = 0; i < sequences.count; i++)
	{
		Oid relid = ((const Oid *) sequences.entries)[i];
		Relation sequence = relation_open(relid, NoLock);
		bool restarted = has_new_file(sequence);

		/* Several statements of the run may have named it. */
		relation_close(sequence, NoLock);
		if (!restarted)
		{
			ResetSequence(relid);
			drop_note_scheduled(2);
		}
	}
	if (owes_tables)
		kept_renew_all();
	run_forget_all();
}

/* After the rollback of a subtransaction. */
void
run_forget_since(SubTransactionId subid)
{
	ledger_undo_since(&sequences, subid);
}

void
run_forget_all(void)
{
	is_open = false;
	owes_tables = false;
	ledger_clear(&sequences);
}
