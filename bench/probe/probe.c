/*
 * probe.c
 *		Times the ways of finding a batch's pages in the shared pool.
 *
 * The extension exports none of its internals, so their source is compiled in.
 * The batch names relations that have no pages: every method does all of its
 * searching, and nothing is discarded.
 */
#include "buffers/pass.c"
#include "buffers/shared.c"

#include "fmgr.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(probe_time);

#define NO_SUCH_DATABASE 0xFFFFFF00
#define FIRST_NUMBER 0x7F001000

/* The source that is compiled in has test probes, which stay unarmed here. */
static ProbeHook no_hook = NULL;
ProbeHook *fastdrop_probe_hook = &no_hook;

/* The plainest loop that reads what any pass must. */
static uint32
read_descriptors(void)
{
	uint32 sum = 0;

	for (int i = 0; i < NBuffers; i++)
		sum += BufTagGetRelNumber(&GetBufferDescriptor(i)->tag);
	return sum;
}

/* The server reads the pool only for a file that exists, so one relation gets a file for a moment. */
static double
time_server(SMgrRelation *storage, int count, RelFileNumber spare_number)
{
	RelFileLocator real = {MyDatabaseTableSpace, MyDatabaseId, spare_number};
	instr_time started;
	double elapsed;

	storage[0] = smgropen(real, INVALID_PROC_NUMBER);
	smgrcreate(storage[0], FSM_FORKNUM, false);
	INSTR_TIME_SET_CURRENT(started);
	DropRelationsAllBuffers(storage, count);
	elapsed = milliseconds_since(started);
	smgrclose(storage[0]);
	mdunlink((RelFileLocatorBackend){real, INVALID_PROC_NUMBER}, FSM_FORKNUM, false);
	return elapsed;
}

/* probe_time(method text, nrelations int, nblocks int) returns milliseconds */
Datum
probe_time(PG_FUNCTION_ARGS)
{
	const char *method = text_to_cstring(PG_GETARG_TEXT_PP(0));
	DiscardBatch batch = {.nrels = Max(PG_GETARG_INT32(1), 1),
						  .by_lookup = strcmp(method, "lookup") == 0};
	SMgrRelation *storage = palloc(batch.nrels * sizeof(SMgrRelation));
	volatile uint32 sink = 0;
	instr_time started;

	/* Fresh numbers for every call, or the processor's cache would hold the same buckets. */
	static RelFileNumber next_number = FIRST_NUMBER;

	batch.rels = palloc0(batch.nrels * sizeof(PageRanges));
	for (int i = 0; i < batch.nrels; i++)
	{
		batch.rels[i].locator =
			(RelFileLocator){MyDatabaseTableSpace, NO_SUCH_DATABASE, next_number++};
		batch.rels[i].end[MAIN_FORKNUM] = PG_GETARG_INT32(2);
		storage[i] = smgropen(batch.rels[i].locator, INVALID_PROC_NUMBER);
	}

	if (strcmp(method, "server") == 0)
		PG_RETURN_FLOAT8(time_server(storage, batch.nrels, next_number++));

	INSTR_TIME_SET_CURRENT(started);
	if (strcmp(method, "bare") == 0)
		sink = read_descriptors();
	else if (!batch.by_lookup && strcmp(method, "pass") != 0)
		elog(ERROR, "unknown method \"%s\"", method);
	else if (!pass_prepare(&batch) || shared_discard(&batch) != NULL)
		elog(ERROR, "the discard failed");
	(void) sink;
	PG_RETURN_FLOAT8(milliseconds_since(started));
}
