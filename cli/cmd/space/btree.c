/*
 * btree.c
 *		Estimates the free space in B-tree indexes.
 *
 * SQL cannot sample an index, and pgstatindex() reads all of it.  So we work out how large a
 * new one would be, from the number of rows and from what ANALYZE knows of the columns.
 */
#include "postgres_fe.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_am_d.h"

#include "cmd/space/btree.h"
#include "cmd/space/pages.h"

/* The server's sizes of an entry's header, of a row's address, and of a page's own data. */
#define ENTRY_HEADER_BYTES 8
#define ADDRESS_BYTES 6
#define SPECIAL_BYTES 16

/* A value of variable length up to this size has a short header, and is not aligned. */
#define SHORT_VALUE_BYTES 127

/* A build puts the addresses of equal keys in lists of at most a tenth of a page. */
#define LISTS_PER_PAGE 10

enum IndexColumn
{
	INDEX_IS_FIRST,
	INDEX_NAME,
	INDEX_HEAP,
	INDEX_PAGES,
	INDEX_ONLINE,
	INDEX_IS_BTREE,
	INDEX_FILLFACTOR,
	INDEX_DEDUPLICATES,
	INDEX_SHARE,
	COLUMN_DEDUPLICATES,
	COLUMN_LENGTH,
	COLUMN_ALIGNMENT,
	COLUMN_WIDTH,
	COLUMN_DISTINCT
};

/*
 * A row for each column of each index.  An expression's statistics are under the index's name.
 * Support function 4 tells that equal keys have equal bytes, which deduplication needs.
 */
/* clang-format off */
static const char indexes_sql[] =
	"PREPARE indexes (oid) AS SELECT a.attnum = 1," SQL_RELATION_NAME ", indrelid,"
	" pg_relation_size(c.oid) / current_setting('block_size')::int,"
	" NOT indisexclusion AND t.oid >= " CppAsString2(FirstUnpinnedObjectId) ","
	" c.relam = " CppAsString2(BTREE_AM_OID) ","
	" coalesce((SELECT option_value::numeric::int FROM pg_options_to_table(c.reloptions)"
	"  WHERE option_name = 'fillfactor'), 90),"
	" NOT indisunique AND indnatts = indnkeyatts AND NOT EXISTS (SELECT FROM"
	"  pg_options_to_table(c.reloptions) WHERE option_name = 'deduplicate_items'"
	"  AND NOT option_value::bool),"
	" CASE WHEN indpred IS NULL THEN 1 WHEN c.reltuples < 0 OR h.reltuples <= 0 THEN -1"
	"  ELSE least(c.reltuples / h.reltuples, 1) END,"
	" EXISTS (SELECT FROM pg_opclass o JOIN pg_amproc ON amprocfamily = opcfamily"
	"  AND amproclefttype = opcintype AND amprocnum = 4 WHERE o.oid = indclass[a.attnum - 1])"
	"  AND NOT EXISTS (SELECT FROM pg_collation l WHERE l.oid = a.attcollation"
	"  AND NOT collisdeterministic),"
	" a.attlen, CASE a.attalign WHEN 'd' THEN 8 WHEN 'i' THEN 4 WHEN 's' THEN 2 ELSE 1 END,"
	" s.avg_width, s.n_distinct "
	"FROM pg_class t JOIN pg_index ON indrelid = ANY (ARRAY[t.oid, t.reltoastrelid]) AND indisvalid"
	" JOIN pg_class c ON c.oid = indexrelid JOIN pg_class h ON h.oid = indrelid"
	" JOIN pg_namespace n ON n.oid = c.relnamespace"
	" JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0"
	" LEFT JOIN pg_attribute ha ON ha.attrelid = h.oid AND ha.attnum = indkey[a.attnum - 1]"
	" LEFT JOIN LATERAL (SELECT avg_width, n_distinct FROM pg_stats WHERE schemaname = n.nspname"
	"  AND tablename = CASE WHEN ha.attname IS NULL THEN c.relname ELSE h.relname END"
	"  AND attname = coalesce(ha.attname, a.attname) AND NOT inherited LIMIT 1) AS s ON true "
	"WHERE t.oid = $1 ORDER BY c.oid, a.attnum";
/* clang-format on */

/* Call once in each session, before describe_indexes(). */
void
prepare_index_query(const Survey *survey)
{
	run_command(survey->conn, indexes_sql);
}

static void
add_column(TableIndex *index, const PGresult *result, int row)
{
	int length = (int) field_int(result, row, COLUMN_LENGTH);
	int width = length > 0 ? length : (int) field_int(result, row, COLUMN_WIDTH);
	double distinct = field_double(result, row, COLUMN_DISTINCT);

	if (index->key_bytes < 0 || (length < 0 && PQgetisnull(result, row, COLUMN_WIDTH)))
		index->key_bytes = -1;
	else if (length < 0 && width <= SHORT_VALUE_BYTES)
		index->key_bytes += width;
	else
		index->key_bytes =
			(int) TYPEALIGN(field_int(result, row, COLUMN_ALIGNMENT), index->key_bytes) + width;

	/* ANALYZE gives a count, or a negative share of the rows, or 0 if it cannot tell. */
	if (distinct == 0 || !field_bool(result, row, COLUMN_DEDUPLICATES))
		index->deduplicates = false;
	else if (distinct > 0)
		index->keys *= distinct;
	else
		index->key_share = index->key_share > 0 ? 1 : -distinct;
}

/* Returns the valid indexes of a table and of its TOAST table; after an error, none. */
IndexList
describe_indexes(const Survey *survey, const char *table_name, Oid table)
{
	char *sql = psprintf("EXECUTE indexes (%u)", table);
	PGresult *result = survey_try(survey, table_name, sql, NULL);
	IndexList indexes = {0};

	for (int row = 0; row < PQntuples(result); row++)
	{
		if (indexes.count == 0 || field_bool(result, row, INDEX_IS_FIRST))
		{
			GROW_ARRAY(indexes.items, indexes.count, indexes.capacity);
			indexes.items[indexes.count++] =
				(TableIndex){.name = field_copy(result, row, INDEX_NAME),
							 .heap = field_int(result, row, INDEX_HEAP),
							 .pages = field_int(result, row, INDEX_PAGES),
							 .online = field_bool(result, row, INDEX_ONLINE),
							 .is_btree = field_bool(result, row, INDEX_IS_BTREE),
							 .fillfactor = (int) field_int(result, row, INDEX_FILLFACTOR),
							 .deduplicates = field_bool(result, row, INDEX_DEDUPLICATES),
							 .share = field_double(result, row, INDEX_SHARE),
							 .key_bytes = ENTRY_HEADER_BYTES,
							 .keys = 1};
		}
		add_column(&indexes.items[indexes.count - 1], result, row);
	}
	PQclear(result);
	pg_free(sql);
	return indexes;
}

/* The bytes that the leaves of a new index would hold. */
static double
leaf_bytes(const Survey *survey, const TableIndex *index, double entries)
{
	double entry_bytes = (double) ALIGNED(index->key_bytes) + LINE_POINTER_BYTES;
	double keys = index->keys * (index->key_share > 0 ? index->key_share * entries : 1);
	double lists = keys + entries * ADDRESS_BYTES * LISTS_PER_PAGE / survey->block_size;

	if (!index->deduplicates)
		return entries * entry_bytes;
	return Min(entries * entry_bytes, lists * entry_bytes + entries * ADDRESS_BYTES);
}

/*
 * Estimates how many pages fewer an index would have if it were built anew over so many
 * rows, which may be -1.  Returns -1 if too little is known, and 0 for other kinds of index.
 */
int64
spare_index_pages(const Survey *survey, const TableIndex *index, double heap_rows)
{
	int usable = survey->block_size - PAGE_HEADER_BYTES - SPECIAL_BYTES;
	double entry_bytes = (double) ALIGNED(Max(index->key_bytes, 0)) + LINE_POINTER_BYTES;
	double filled = Max(usable * index->fillfactor / 100.0 - entry_bytes / 2, entry_bytes);
	double leaves;

	if (!index->is_btree)
		return 0;
	if (heap_rows == 0)
		return Max(index->pages - 1, 0);
	if (heap_rows < 0 || index->share < 0 || index->key_bytes < 0)
		return -1;

	/* Each page has an entry in the level above, and the first page is the index's own. */
	leaves = leaf_bytes(survey, index, heap_rows * index->share) / filled;
	return Max(index->pages - 1 - (int64) ceil(leaves * (1 + 2 * entry_bytes / usable)), 0);
}

void
free_indexes(IndexList *indexes)
{
	for (uint32 i = 0; i < indexes->count; i++)
		pg_free(indexes->items[i].name);
	pg_free(indexes->items);
}
