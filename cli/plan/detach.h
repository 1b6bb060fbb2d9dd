/*
 * detach.h
 *		Which partitions can be detached, and how.
 */
#ifndef DETACH_H
#define DETACH_H

#include "plan/item.h"

extern void add_referenced_tables(Plan *plan);
extern void plan_detaches(Plan *plan, PGconn *conn);
extern Item *partition_parent(const Plan *plan, const Item *item);
extern Item *detach_root(const Plan *plan, Item *item);
extern Item *pending_partition(const Plan *plan, const Item *parent);
extern const char *why_no_concurrent_detach(const Plan *plan, const Item *parent);
extern void list_referenced_tables(const Plan *plan, NodeId parent, Vector *tables);
extern bool detach_is_entangled(const Plan *plan, const Item *partition);
extern void list_family(const Plan *plan, const Item *root, Vector *nodes);
extern void note_detach_pending(Plan *plan, Item *partition);
extern void note_detached(Plan *plan, Item *partition);

/* Must it still be detached for a foreign key to survive its DROP? */
static inline bool
needs_detach(const Item *item)
{
	return item->referenced_by != 0 && !item->detached;
}

#endif /* DETACH_H */
