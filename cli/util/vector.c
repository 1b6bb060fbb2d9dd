/*
 * vector.c
 *		Growing arrays.  Growth moves an array, so keep positions, not pointers.
 */
#include "postgres_fe.h"

#include "lib/qunique.h"

#include "cli.h"
#include "util/vector.h"

void *
grow_array(void *array, size_t width, uint32 count, uint32 *capacity)
{
	if (count < *capacity)
		return array;
	if (*capacity > PG_INT32_MAX / 2 || *capacity > SIZE_MAX / 2 / width)
		pg_fatal("out of memory");
	*capacity = Max(*capacity * 2, 64);
	return pg_realloc(array, *capacity * width);
}

void
vector_push(Vector *vector, uint32 value)
{
	GROW_ARRAY(vector->values, vector->count, vector->capacity);
	vector->values[vector->count++] = value;
}

/* For a position that has come back from the server. */
uint32
vector_at(const Vector *vector, uint32 position)
{
	if (position >= vector->count)
		pg_fatal("unexpected position %u in the server's answer", position);
	return vector->values[position];
}

void
vector_free(Vector *vector)
{
	pg_free(vector->values);
	*vector = (Vector){0};
}

static int
compare_values(const void *a, const void *b)
{
	uint32 left = *(const uint32 *) a;
	uint32 right = *(const uint32 *) b;

	return (left > right) - (left < right);
}

void
vector_sort_unique(Vector *vector)
{
	if (vector->count == 0)
		return;
	qsort(vector->values, vector->count, sizeof(uint32), compare_values);
	vector->count = qunique(vector->values, vector->count, sizeof(uint32), compare_values);
}

bool
sorted_vector_has(const Vector *vector, uint32 value)
{
	return vector->count > 0 &&
		   bsearch(&value, vector->values, vector->count, sizeof(uint32), compare_values) != NULL;
}

/* Returns the values as the text of an SQL array, for the caller to free. */
char *
vector_literal(const Vector *vector)
{
	char *text = pg_malloc((size_t) vector->count * sizeof("4294967295") + sizeof("{}"));
	char *end = text;

	*end++ = '{';
	for (uint32 i = 0; i < vector->count; i++)
		end += sprintf(end, i > 0 ? ",%u" : "%u", vector->values[i]);
	sprintf(end, "}");
	return text;
}
