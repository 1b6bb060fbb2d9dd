/*
 * vector.h
 *		Growing arrays.
 */
#ifndef VECTOR_H
#define VECTOR_H

/* Object identifiers, or positions in another array.  All zeroes is empty. */
typedef struct Vector
{
	uint32 *values;
	uint32 count;
	uint32 capacity;
} Vector;

/* Makes room in an array of any type for the element at position "count". */
#define GROW_ARRAY(array, count, capacity)                                                         \
	((array) = grow_array((array), sizeof(*(array)), (count), &(capacity)))

extern void *grow_array(void *array, size_t width, uint32 count, uint32 *capacity);

extern void vector_push(Vector *vector, uint32 value);
extern uint32 vector_at(const Vector *vector, uint32 position);
extern void vector_free(Vector *vector);
extern void vector_sort_unique(Vector *vector);
extern bool sorted_vector_has(const Vector *vector, uint32 value);
extern char *vector_literal(const Vector *vector);

#endif /* VECTOR_H */
