/*
 * tables.c
 *		This session's tables that are, or may be, ON COMMIT DELETE ROWS.
 *
 * The server keeps that list to itself and no catalog records the action, so we
 * learn it from the statement that creates the table.  A table that we missed
 * would keep its rows, and one that we mistook would lose them.  Therefore every
 * temporary table whose action is not certain is listed as unknown, and while one
 * exists the server does all the work.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/rel.h"

#include "ledger.h"
#include "temp/internal.h"

/* A table that this transaction has created or dropped. */
typedef struct Change
{
	Oid relid;
	bool is_drop;
} Change;

static void undo_change(void *entry);

dlist_head temp_tables = DLIST_STATIC_INIT(temp_tables);

static HTAB *by_oid = NULL;
static Ledger changes = {.entry_size = sizeof(Change), .undo = undo_change};

/* Find a table's entry.  Returns NULL if the relation is not listed. */
TempTable *
temp_tables_find(Oid relid)
{
	return dlist_is_empty(&temp_tables) ? NULL : hash_search(by_oid, &relid, HASH_FIND, NULL);
}

static void
list_table(Oid relid, bool action_unknown)
{
	TempTable *table = temp_tables_find(relid);

	/* An entry outlives a table that another session drops, and its OID can come round again. */
	if (table != NULL)
	{
		table->action_unknown = true;
		return;
	}
	if (by_oid == NULL)
	{
		HASHCTL spec = {.keysize = sizeof(Oid), .entrysize = sizeof(TempTable)};

		by_oid = hash_create("pg_fastdrop temporary tables", 16, &spec, HASH_ELEM | HASH_BLOBS);
	}
	*(Change *) ledger_append(&changes) = (Change){.relid = relid};
	table = hash_search(by_oid, &relid, HASH_ENTER, NULL);
	*table = (TempTable){.relid = relid, .action_unknown = action_unknown};
	dlist_push_head(&temp_tables, &table->link);
}

static void
forget_table(TempTable *table)
{
	dlist_delete(&table->link);
	(void) hash_search(by_oid, &table->relid, HASH_REMOVE, NULL);
}

/* List a new temporary table, unless its statement shows that it keeps its rows. */
void
temp_tables_note_create(Relation table, Statement *statement)
{
	Oid relid = RelationGetRelid(table);

	Assert(table->rd_islocaltemp);
	if (table->rd_rel->relkind != RELKIND_RELATION &&
		table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return;

	if (strcmp(NameStr(statement->new_table), RelationGetRelationName(table)) != 0)
		list_table(relid, true);
	else if (OidIsValid(statement->created))
	{
		/* Two tables of that name were made, and we cannot tell which one is the statement's. */
		list_table(statement->created, true);
		list_table(relid, true);
	}
	else
	{
		statement->created = relid;
		if (statement->on_commit == ONCOMMIT_DELETE_ROWS || temp_tables_find(relid) != NULL)
			list_table(relid, false);
	}
}

/* Called before a relation is dropped.  If it is listed, it stays so until the commit. */
void
temp_tables_note_drop(Oid relid)
{
	TempTable *table = temp_tables_find(relid);

	if (table == NULL || table->dropped)
		return;
	*(Change *) ledger_append(&changes) = (Change){.relid = relid, .is_drop = true};
	table->dropped = true;
}

static void
undo_change(void *entry)
{
	const Change *change = entry;
	TempTable *table = temp_tables_find(change->relid);

	/* It is missing if there was no memory to list it. */
	if (table == NULL)
		return;
	if (change->is_drop)
		table->dropped = false;
	else
		forget_table(table);
}

/* Undo a subtransaction's changes to the list, as it is rolled back. */
void
temp_tables_undo_since(SubTransactionId subid)
{
	ledger_undo_since(&changes, subid);
}

/* Make the transaction's changes to the list final, once it has committed. */
void
temp_tables_confirm(void)
{
	const Change *made = changes.entries;

	for (int i = 0; i < changes.count; i++)
	{
		if (made[i].is_drop)
			forget_table(temp_tables_find(made[i].relid));
	}
	ledger_clear(&changes);
}
