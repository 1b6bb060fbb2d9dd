/*
 * targets.h
 *		What the catalog says about a relation that may be vacuumed or trimmed.
 */
#ifndef FASTDROP_TRIM_TARGETS_H
#define FASTDROP_TRIM_TARGETS_H

#include "catalog/pg_class.h"
#include "nodes/parsenodes.h"

typedef struct Target
{
	Oid relid;
	Oid toast;
	NameData name;
	char relkind;
	bool permitted;		 /* may the current user vacuum it? */
	bool other_temp;	 /* is it another session's temporary table? */
	bool foreign_am;	 /* has it storage that is not a plain heap? */
	int32 visible_pages; /* as last counted */
	TransactionId frozen_xid;
	MultiXactId min_multixact;
} Target;

extern bool target_describe(Oid relid, Target *target);
extern List *targets_of_vacuum(const VacuumStmt *stmt);

static inline bool
target_is_vacuumable(const Target *target)
{
	return RELKIND_HAS_TABLE_AM(target->relkind) || target->relkind == RELKIND_PARTITIONED_TABLE;
}

#endif /* FASTDROP_TRIM_TARGETS_H */
