/*
 * run.c
 *		Carries out the plan of a restore: moves the entries out, and mends their ties.
 *
 * The rows come first.  No tie is made while one of its ends is in the trash, where the
 * application could not follow it, and no tie that fails sends a table back.
 *
 * The work goes in rounds, on one connection.  What is busy waits for the next round.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "report/log.h"
#include "run/run.h"
#include "trash/restore/restore.h"
#include "trash/sql.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/progress.h"
#include "util/text.h"

#define SQLSTATE_DUPLICATE_OBJECT "42710"
#define SQLSTATE_DUPLICATE_TABLE "42P07"
#define SQLSTATE_OVERLAP "42P17"

#define LONGEST_PAUSE_MS 2000

/* clang-format off */
/* A row if the table named $1 is the one named $2, or a partition below it. */
static const char below_sql[] =
	"SELECT FROM pg_partition_ancestors(" SQL_RELATION_NAMED("$1") ") WHERE relid =" SQL_RELATION_NAMED("$2");
/* clang-format on */

typedef struct Round
{
	Restore *restore;
	PGconn *conn;
	bool progressed;
	bool postponed;			  /* something was busy */
	SimpleStringList stalled; /* the far ends of the ties that were */
} Round;

static void
count_settled(Round *round)
{
	jobs_lock();
	round->restore->settled++;
	jobs_unlock();
	round->progressed = true;
}

/* After an error: is it the program that is ending? */
static bool
must_stop(const Round *round, const char *message)
{
	return !jobs_check_connection(round->conn, message) || jobs_stopping();
}

/* The server's message.  A superuser would be puzzled to be denied a right, so say who was. */
static char *
describe_error(const Round *round, const Bin *bin, const PGresult *error)
{
	char *message = result_message(round->conn, error);
	char *longer;

	if (!bin->confined || !result_has_state(error, SQLSTATE_NO_PRIVILEGE))
		return message;
	longer = psprintf("%s (as role %s, which put it in the trash)", message, bin->author);
	pg_free(message);
	return longer;
}

static void
note_moved(Round *round, const uint32 *positions, uint32 count, const Vector *moved)
{
	const Restore *restore = round->restore;

	for (uint32 i = 0; i < count; i++)
	{
		const Entry *entry = &restore->trash.entries[positions[i]];
		Fate *fate = fate_of(restore, entry);

		fate->status = sorted_vector_has(moved, entry->oid) ? STATUS_DROPPED : STATUS_ABSENT;
		fate->reason = fate->detail = NULL;
		if (fate->status == STATUS_DROPPED)
			log_entry(&(LogEntry){restore->database->name, entry->type, fate->new_name, entry->oid,
								  origin_word(fate->origin), "restored", entry->bytes});
		count_settled(round);
	}
	jobs_lock();
	if (!log_flush())
		jobs_stop();
	if (restore->settings->common.verbose)
	{
		progress_clear();
		pg_log_info("%u object%s moved out of the trash", moved->count, PLURAL(moved->count));
	}
	jobs_unlock();
}

static void
note_unmoved(Round *round, Fate *fate, const PGresult *error, const char *message)
{
	if (result_is_lock_failure(error))
	{
		fate->reason = "busy";
		round->postponed = true;
		return;
	}
	if (result_has_state(error, SQLSTATE_DUPLICATE_TABLE) ||
		result_has_state(error, SQLSTATE_DUPLICATE_OBJECT))
		fate_stop(fate, "taken", pg_strdup(message));
	else
		fate_stop(fate, result_has_state(error, SQLSTATE_NO_PRIVILEGE) ? "permission" : "error",
				  pg_strdup(message));
	count_settled(round);
}

/* Moves entries of one bin.  A batch that fails is halved until the culprit is alone. */
static void
move_batch(Round *round, const uint32 *positions, uint32 count)
{
	Vector moved = {0};
	PGresult *error;
	char *message;

	if (count == 0 || jobs_stopping())
		return;
	error = move_out(round->restore, round->conn, positions, count, &moved);
	if (error == NULL)
		note_moved(round, positions, count, &moved);
	vector_free(&moved);
	if (error == NULL)
		return;

	message = describe_error(round, round->restore->trash.entries[positions[0]].bin, error);
	if (!must_stop(round, message) && count == 1)
		note_unmoved(round, &round->restore->fates[positions[0]], error, message);
	else if (count > 1)
	{
		move_batch(round, positions, count / 2);
		move_batch(round, positions + count / 2, count - count / 2);
	}
	pg_free(message);
	PQclear(error);
}

/* Partitioned tables come last: a row written to one would be published under a name in the trash. */
static void
move_all(Round *round)
{
	const Restore *restore = round->restore;
	const Bin *bin = NULL;
	Vector batch = {0};

	for (int pass = 0; pass < 2; pass++)
	{
		foreach_entry(entry, &restore->trash)
		{
			if (!is_coming(fate_of(restore, entry)) ||
				(entry->relkind == RELKIND_PARTITIONED_TABLE) != (pass == 1))
				continue;
			if (entry->bin != bin || batch.count == (uint32) restore->settings->batch_size)
			{
				move_batch(round, batch.values, batch.count);
				batch.count = 0;
			}
			bin = entry->bin;
			vector_push(&batch, entry - restore->trash.entries);
		}
	}
	move_batch(round, batch.values, batch.count);
	vector_free(&batch);
}

/* Decides what an error means for a tie. */
static void
note_failure(Round *round, const Bin *bin, const Tie *tie, Mend *mend, const PGresult *error)
{
	char *message = describe_error(round, bin, error);

	mend->problem = message;
	mend->state = MEND_WAITING;
	if (must_stop(round, message))
		return;
	if (result_is_lock_failure(error))
	{
		mend->problem = "a table is locked by another session";
		simple_string_list_append(&round->stalled, tie->other != NULL ? mend->other : tie->name);
	}
	else if (result_has_state(error, SQLSTATE_FOREIGN_KEY) ||
			 result_has_state(error, SQLSTATE_CHECK_VIOLATION))
		mend->state = MEND_VIOLATED;
	else if (mend->failures++ > 0) /* the first may be a race with another restore */
		mend->state = result_has_state(error, SQLSTATE_OVERLAP) ? MEND_HOPELESS : MEND_FAILED;
	else
		round->progressed = true;
}

/* Returns an end of a tie that has yet to leave the trash in this run, or could not; or NULL. */
static const Fate *
find_late_end(const Restore *restore, const Mend *mend)
{
	for (size_t i = 0; i < lengthof(mend->ends); i++)
	{
		const Fate *fate = mend->ends[i] != NULL ? fate_of(restore, mend->ends[i]) : NULL;

		if (fate != NULL && mend->ends[i]->chosen && fate->status != STATUS_DROPPED &&
			fate->status != STATUS_ABSENT)
			return fate;
	}
	return NULL;
}

static void
try_mend(Round *round, const Entry *entry, const Tie *tie, Mend *mend)
{
	Restore *restore = round->restore;
	const Fate *late = find_late_end(restore, mend);
	bool again = mend->state == MEND_VIOLATED;
	PGresult *error = NULL;

	/* The application is spared a second wait for one table in a round. */
	if (simple_string_list_member(&round->stalled, tie->other != NULL ? mend->other : tie->name))
	{
		mend->problem = "a table is locked by another session";
		mend->state = MEND_WAITING;
	}
	else if (late != NULL)
	{
		mend->problem = "its other end is still in the trash";
		mend->state = late->status == STATUS_PLANNED ? MEND_WAITING : MEND_FAILED;
	}
	else
	{
		error = mend_tie(round->conn, entry->bin, tie, mend);
		mend->attempts++;
	}
	if (error != NULL)
		note_failure(round, entry->bin, tie, mend, error);
	PQclear(error);

	/* The other end may be in a bin that was not ours to draw from. */
	for (size_t i = 0; i < lengthof(mend->ends); i++)
		if (mend->state == MEND_HOPELESS && mend->ends[i] != NULL && !mend->ends[i]->chosen &&
			mend->ends[i]->restored_to == NULL)
			mend->state = MEND_FAILED;
	mend->violated_at = restore->attaches;
	restore->attaches += mend->state == MEND_DONE && tie->kind == TIE_PARTITION;
	round->postponed |= mend->state == MEND_WAITING;
	round->progressed |= mend->state == MEND_DONE;
	if (mend->state != MEND_WAITING && !again)
		count_settled(round);
}

static bool
is_partition(const Trash *trash, const Entry *entry)
{
	for (uint32 i = 0; i < entry->tie_count; i++)
		if (trash->ties[entry->first_tie + i].kind == TIE_PARTITION)
			return true;
	return false;
}

/* An entry's ties are mended in order: an attach adopts the keys that were made before it. */
static void
mend_all(Round *round, bool partitions)
{
	const Restore *restore = round->restore;

	foreach_entry(entry, &restore->trash)
	{
		if (fate_of(restore, entry)->status != STATUS_DROPPED ||
			is_partition(&restore->trash, entry) != partitions)
			continue;
		for (uint32 i = entry->first_tie; i < entry->first_tie + entry->tie_count; i++)
		{
			Mend *mend = &restore->mends[i];

			if (!jobs_stopping() &&
				(mend->state == MEND_WAITING ||
				 (mend->state == MEND_VIOLATED && mend->violated_at != restore->attaches)))
				try_mend(round, entry, &restore->trash.ties[i], mend);
			if (mend->state == MEND_WAITING)
				break;
		}
	}
}

static void
run_rounds(Restore *restore, PGconn *conn)
{
	double last_progress = clock_ms();
	int pause_ms = FIRST_PAUSE_MS;

	while (!jobs_stopping())
	{
		Round round = {.restore = restore, .conn = conn};
		double resume;

		/* Keys may refer to the rows of the partitions. */
		move_all(&round);
		mend_all(&round, true);
		mend_all(&round, false);
		if (round.progressed)
		{
			last_progress = clock_ms();
			pause_ms = FIRST_PAUSE_MS;
		}
		else if (!round.postponed || clock_ms() - last_progress >= restore->settings->retry_time_ms)
			break;
		resume = clock_ms() + (round.postponed ? pause_ms : 0);
		pause_ms = Min(pause_ms * 2, LONGEST_PAUSE_MS);
		jobs_lock();
		while (clock_ms() < resume && !jobs_stopping())
			jobs_wait(10);
		jobs_unlock();
	}
}

/*
 * Returns a partition of the table that a key of "entry" refers to, if one left no sooner than the
 * key and is not back.  It is not drawn out unasked: retention may have put many there since.
 */
static const Entry *
find_awaited(const Restore *restore, PGconn *conn, const Entry *entry, const Mend *key)
{
	const Trash *trash = &restore->trash;
	const char *asked = "";

	foreach_entry(other, trash)
	{
		if (other->bin->age > entry->bin->age && strcmp(other->bin->run, entry->bin->run) != 0)
			continue;
		for (uint32 i = other->first_tie; i < other->first_tie + other->tie_count; i++)
		{
			const Mend *mend = &restore->mends[i];
			PGresult *result;
			bool below;

			if (trash->ties[i].kind != TIE_PARTITION || mend->state == MEND_DONE ||
				mend->state == MEND_HOPELESS || strcmp(mend->other, asked) == 0)
				continue;
			asked = mend->other;
			result = try_query(conn, below_sql, PARAMS(asked, key->other));
			below = PQntuples(result) > 0;
			PQclear(result);
			if (below)
				return other;
		}
	}
	return NULL;
}

static void
note_awaited(const Restore *restore, PGconn *conn)
{
	foreach_entry(entry, &restore->trash)
	{
		for (uint32 i = entry->first_tie; i < entry->first_tie + entry->tie_count; i++)
			if (restore->trash.ties[i].kind == TIE_KEY && restore->mends[i].state == MEND_VIOLATED)
				restore->mends[i].awaited = find_awaited(restore, conn, entry, &restore->mends[i]);
	}
}

/* A key that rows are against is there, NOT VALID, and it is for the user to validate. */
static bool
is_finished(const Tie *tie, const Mend *mend)
{
	return mend->state == MEND_DONE || mend->state == MEND_HOPELESS ||
		   (mend->state == MEND_VIOLATED && tie->kind == TIE_KEY && !mend->half_made &&
			mend->awaited == NULL);
}

/* An entry stays in its record while it has an unfinished tie, or is at the end of one. */
static void
mark_finished(const Restore *restore)
{
	const Trash *trash = &restore->trash;

	foreach_entry(entry, trash) entry->forget = fate_of(restore, entry)->status == STATUS_DROPPED;
	foreach_entry(entry, trash)
	{
		for (uint32 i = entry->first_tie; i < entry->first_tie + entry->tie_count; i++)
		{
			const Mend *mend = &restore->mends[i];

			if (!entry->chosen || is_finished(&trash->ties[i], mend))
				continue;
			entry->forget = false;
			for (size_t end = 0; end < lengthof(mend->ends); end++)
				if (mend->ends[end] != NULL)
					trash->entries[mend->ends[end] - trash->entries].forget = false;
		}
	}
}

static void
restore_job(PGconn *conn, int number, void *context)
{
	Restore *restore = context;
	PGresult *error = try_command(conn, "SET standard_conforming_strings = on");

	if (error == NULL)
		run_rounds(restore, conn);
	PQclear(error);
	note_awaited(restore, conn);
	mark_finished(restore);
	restore->flawed |= !trash_tidy(&restore->trash, conn);
}

static void
show_progress(void *context)
{
	const Restore *restore = context;

	jobs_lock();
	progress_show(restore->settled, "");
	jobs_unlock();
}

static const char *
stop_reason(void)
{
	if (!jobs_stopping())
		return "busy";
	return jobs_lost_connection() ? "connection_lost" : "interrupted";
}

/* Adds to the fate of a restored entry what is wrong with one of its ties. */
static void
explain_tie(Fate *fate, const Tie *tie, const Mend *mend)
{
	bool not_valid = mend->state == MEND_VIOLATED && tie->kind == TIE_KEY;
	PQExpBufferData text;

	initPQExpBuffer(&text);
	if (fate->detail != NULL)
		appendPQExpBuffer(&text, "%s; ", fate->detail);

	/* What is struck out of the record is told in full, so that the user can make it by hand. */
	if (tie->kind == TIE_KEY && mend->state == MEND_HOPELESS)
		appendPQExpBuffer(&text, "foreign key %s from %s %s to %s %s is lost", tie->name,
						  mend->table, tie->columns, mend->other, tie->clauses);
	else if (tie->kind == TIE_KEY)
		appendPQExpBuffer(&text, "foreign key %s from %s to %s %s", tie->name, mend->table,
						  mend->other,
						  !not_valid		? "is not finished"
						  : mend->half_made ? "is only on the partitions, and NOT VALID on some"
											: "stays NOT VALID");
	else if (tie->kind == TIE_PARTITION)
		appendPQExpBuffer(&text, "it is not attached to %s %s", mend->other, tie->clauses);
	else
		appendPQExpBuffer(&text, "it is not in publication %s%s%s", tie->name,
						  tie->clauses[0] == '(' ? " " : "", tie->clauses);
	appendPQExpBuffer(&text, ": %s",
					  mend->problem != NULL ? mend->problem : "that was not reached");
	if (mend->awaited != NULL)
		appendPQExpBuffer(
			&text, "; the rows may be in a partition that is not back, such as %s: restore both",
			mend->awaited->old_name);
	if (mend->litter != NULL)
		appendPQExpBuffer(&text,
						  "; %s refuses rows within that bound while it has constraint " PROOF,
						  mend->litter);
	fate->detail = text.data;
	if (!is_finished(tie, mend))
		fate->reason = "unfinished";
	else if (fate->reason == NULL)
		fate->reason = not_valid ? "not_valid" : "tie_lost";
}

/* Brings back what it can, and gives every entry that was to come its final fate. */
void
restore_run(Restore *restore)
{
	bool untidy = false;
	uint32 total = 0;

	foreach_bin(bin, &restore->trash) untidy |= bin->untidy && bin->permitted;
	foreach_entry(entry, &restore->trash)
	{
		if (!entry->chosen)
			continue;
		total += 1 + entry->tie_count;
		if (entry->restored_to == NULL)
			continue;
		fate_of(restore, entry)->status = STATUS_DROPPED;
		restore->settled++;
	}
	if ((total > 0 || untidy) && !jobs_stopping())
	{
		progress_start("restoring", total, restore->settings->common.quiet || total == 0);
		run_jobs(restore->database, 1, restore_job, show_progress, restore);
		progress_finish(restore->settled, "");
	}

	foreach_entry(entry, &restore->trash)
	{
		Fate *fate = fate_of(restore, entry);

		if (is_coming(fate))
			fate_stop(fate, stop_reason(),
					  jobs_stopping() ? "was not reached" : "is locked by another session");
		for (uint32 i = entry->first_tie; i < entry->first_tie + entry->tie_count; i++)
			if (fate->status == STATUS_DROPPED && restore->mends[i].state != MEND_DONE)
				explain_tie(fate, &restore->trash.ties[i], &restore->mends[i]);
	}
}
