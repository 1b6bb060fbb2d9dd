/*
 * targets.h
 *		What the catalog says about a relation that may be vacuumed or trimmed.
 */
#ifndef FASTDROP_TARGETS_H
#define FASTDROP_TARGETS_H

#include "catalog/pg_class.h"

typedef struct Target
{
	Oid relid;
	Oid toast;
	NameData name;
	char relkind;
	int64 pages;	 /* as of the last VACUUM or ANALYZE */
	bool permitted;	 /* may the current user vacuum it? */
	bool other_temp; /* is it another session's temporary table? */
	bool foreign_am; /* has it storage that is not a plain heap? */
	bool failsafe;	 /* is it so near wraparound that VACUUM would not truncate it? */
} Target;

extern bool target_describe(Oid relid, Target *target);

static inline bool
target_is_vacuumable(const Target *target)
{
	return RELKIND_HAS_TABLE_AM(target->relkind) || target->relkind == RELKIND_PARTITIONED_TABLE;
}

#endif /* FASTDROP_TARGETS_H */
