/*
 * sketch.h
 *		A cheap stand-in for the relation cache's entry of a plain heap.
 */
#ifndef FASTDROP_RELFILE_SKETCH_H
#define FASTDROP_RELFILE_SKETCH_H

#include "utils/rel.h"

extern Relation sketch_open(Oid relid, LOCKMODE mode);
extern Relation sketch_fill_in(Relation rel);
extern void sketch_close(Relation rel);

static inline bool
is_sketch(Relation rel)
{
	return rel->rd_att == NULL;
}

#endif /* FASTDROP_RELFILE_SKETCH_H */
