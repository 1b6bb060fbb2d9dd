/*
 * starve.c
 *		Makes one allocation fail.
 *
 * A limit on the process would hit whichever code next needs a new block, so
 * instead we stand in for the allocator of one memory context.
 */
#include "postgres.h"

#include "nodes/memnodes.h"

#include "starve.h"

/* More than a file's path, and less than the smallest filter of a pass. */
#define SMALLEST_REFUSED 2048

#if PG_VERSION_NUM < 170000
#define ALLOC_PARAMETERS MemoryContext context, Size size
#define ALLOC_ARGUMENTS context, size
#else
#define ALLOC_PARAMETERS MemoryContext context, Size size, int flags
#define ALLOC_ARGUMENTS context, size, flags
#endif

static const MemoryContextMethods *real_methods;
static MemoryContextMethods starved_methods;

static void *
allocate_if_small(ALLOC_PARAMETERS)
{
	if (size < SMALLEST_REFUSED)
		return real_methods->alloc(ALLOC_ARGUMENTS);
	context->methods = real_methods;
	return NULL;
}

/* Refuse the next large request in the current memory context. */
void
starve_current_context(void)
{
	real_methods = CurrentMemoryContext->methods;
	starved_methods = *real_methods;
	starved_methods.alloc = allocate_if_small;
	CurrentMemoryContext->methods = &starved_methods;
}
