/*
 * heap.h
 *		Trimming the heap that the server has just vacuumed.
 */
#ifndef FASTDROP_VACUUM_HEAP_H
#define FASTDROP_VACUUM_HEAP_H

#include "trim/trim.h"

typedef struct VacuumRules
{
	FastPath path;
	bool option_added;			 /* was the server told not to truncate? */
	bool forced;				 /* did the user ask for TRUNCATE, whatever the table says? */
	const char *unmasked_reason; /* without that option, the fallback for an unmasked heap */
} VacuumRules;

extern Relation vacuum_heap_open(FastPath path, bool toast_turn);
extern bool vacuum_heap_trim(Relation rel, const VacuumRules *rules, TrimResult *result);

#endif /* FASTDROP_VACUUM_HEAP_H */
